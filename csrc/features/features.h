// The hot loops of hyperlink prediction's features. Every list is sorted and without repeats.
#pragma once

#include "sampling/groups.h"

namespace lfh::features {

using sampling::ListsView;
using sampling::Span;

constexpr int kChannels = 8;

// out[i] sums, over the common neighbours w of first[i] and second[i], the products of their two
// entries for w. `values` is [entries, kChannels].
void shared_neighbours(ListsView graph, const float* values, Span first, Span second, float* out,
                       int threads);

constexpr int kOverlapWeights = 2, kOverlapFeatures = 8 + 3 * kOverlapWeights;

// How each candidate overlaps the last `scanned` groups of each of its members. `weights` is
// [groups, kOverlapWeights]; `out` is [candidates, kOverlapFeatures].
void overlaps(ListsView groups, ListsView groups_of_node, const float* weights,
              ListsView candidates, int scanned, float* out, int threads);

// For each partial group, up to `near` of its members' strongest neighbours, and then the nodes
// that those lead to most, and then from `popular`, `width` in all; -1 pads. `strengths` is
// [partial groups, width, 2]: the sum of the members' weights, and the share of two-step walks.
void shortlist(ListsView graph, const float* weights, ListsView partial, Span popular, int near,
               int width, int32_t* nodes, float* strengths, int threads);

}  // namespace lfh::features
