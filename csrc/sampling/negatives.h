// Distinct negatives that are never an observed or excluded group.
//
// Each method and size has its own numbered stream of attempts. Threads make the attempts, and
// they are accepted in order, so the result does not depend on the number of threads.
#pragma once

#include <map>
#include <optional>

#include "sampling/expansion.h"

namespace lfh::sampling {

enum class Method { kUniform, kSized, kMotif, kClique };

class NegativeSampler {
 public:
  // Uniform and sized negatives come from `nodes`. All draws together find at `most` so many.
  NegativeSampler(ListsView observed, ListsView excluded, int32_t num_nodes, Span nodes,
                  int64_t most, int64_t pair_budget, uint64_t seed);

  // The number of distinct members of each observed group.
  const std::vector<int32_t>& observed_sizes() const { return observed_sizes_; }

  // Tries for a negative of each size, and sets `found`. Returns how many members those have.
  int64_t draw(Method method, Span sizes, bool* found, int threads);

  // Writes what the last `draw` found as an index [2, members], numbering them from 0.
  void write(int64_t* index) const;

 private:
  struct Stream {
    uint64_t attempts = 0;
    int64_t found = 0;
    bool exhausted = false;
  };

  // Both append each negative's size and then its members to `fresh_[size]`.
  template <class Size>
  void extend(Method method, Size size, int64_t wanted, int threads);
  template <class Size, class Propose>
  void accept(Stream& stream, std::vector<int32_t>& fresh, uint64_t seed, Size width,
              int64_t wanted, int threads, const Propose& propose);
  void forbid(ListsView groups, bool are_observed);
  const Expansion& expansion();

  const int32_t num_nodes_;
  const std::vector<int32_t> nodes_;
  const int64_t pair_budget_;
  const uint64_t seed_;
  FingerprintSet taken_;
  Lists distinct_;
  std::vector<int32_t> observed_sizes_;
  std::vector<int64_t> forbidden_of_size_;
  std::optional<Expansion> expansion_;
  std::optional<Lists> groups_of_size_;
  std::map<std::pair<Method, int32_t>, Stream> streams_;
  // The last draw: its negatives by the size asked for, and those sizes in order.
  std::vector<std::vector<int32_t>> fresh_;
  std::vector<int32_t> drawn_sizes_;
  int64_t drawn_members_ = 0;
};

}  // namespace lfh::sampling
