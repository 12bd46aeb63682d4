#include "sampling/negatives.h"

#include <memory>

#include "host/parallel.h"
#include "sampling/proposals.h"

namespace lfh::sampling {
namespace {

constexpr int64_t kPrefetchDistance = 16;
constexpr int32_t kShort = 6;
constexpr int64_t kGroupsAtOnce = 1 << 10;
constexpr int64_t kLongestRound = 1 << 16, kStepsInRound = 1 << 22, kTasksInRound = 32;
// Waking threads costs more than it saves below this, above all on a busy machine.
constexpr int64_t kStepsWorthThreads = 1 << 17;

// When a stream counts as exhausted.
class Patience {
 public:
  // Takes a failed attempt. `known` groups of this size are forbidden or already found.
  bool runs_out(int64_t steps, int64_t known) {
    ++dry_attempts_, dry_steps_ += steps, wasted_steps_ += steps;
    // Were all groups as likely, a last one would escape this many attempts once in e^20.
    const bool thorough = dry_attempts_ > 20 * known && dry_steps_ > kFewestDrySteps;
    return thorough || wasted_steps_ > allowed_steps_;
  }

  void reward() { dry_attempts_ = dry_steps_ = 0, allowed_steps_ += kStepsForEachFound; }

 private:
  static constexpr int64_t kFewestDrySteps = 1 << 20, kStepsForEachFound = 1 << 11;
  int64_t dry_attempts_ = 0, dry_steps_ = 0, wasted_steps_ = 0, allowed_steps_ = 1 << 26;
};

struct Attempt {
  uint64_t key;
  int32_t size;  // 0 if it failed.
  int32_t steps;
};

void sort_members(int32_t* members, int32_t size) {
  if (size > 8) return std::sort(members, members + size);
  for (int32_t end = 1; end < size; ++end) {  // Without branches, which would be mispredicted.
    int32_t moving = members[end];
    for (int32_t place = 0; place < end; ++place) {
      const int32_t held = members[place];
      members[place] = std::min(held, moving);
      moving = std::max(held, moving);
    }
    members[end] = moving;
  }
}

}  // namespace

NegativeSampler::NegativeSampler(ListsView observed, ListsView excluded, int32_t num_nodes,
                                 Span nodes, int64_t expected, int64_t pair_budget, uint64_t seed)
    : num_nodes_(num_nodes),
      nodes_(nodes.begin(), nodes.end()),
      pair_budget_(pair_budget),
      seed_(seed),
      observed_sizes_(observed.count),
      forbidden_of_size_(num_nodes + int64_t{1}) {
  taken_.make_room(observed.count + excluded.count + expected);
  distinct_.offsets.reserve(observed.count + 1);
  distinct_.items.reserve(observed.offsets[observed.count]);
  std::vector<int64_t> last_group(num_nodes, -1);
  std::vector<uint64_t> keys(kGroupsAtOnce);
  const int64_t total = observed.count + excluded.count;
  Lists block;
  for (int64_t first = 0; first < total; first += kGroupsAtOnce) {
    const int64_t count = std::min(kGroupsAtOnce, total - first);
    block.offsets.resize(1), block.items.clear();
    for (int64_t place = 0; place < count; ++place) {
      const int64_t group = first + place;
      uint64_t key = 0;
      for (const int32_t node :
           group < observed.count ? observed[group] : excluded[group - observed.count]) {
        if (last_group[node] == group) continue;
        last_group[node] = group;
        block.items.push_back(node);
        key += fingerprint(node);
      }
      block.end_row();
      taken_.prefetch(keys[place] = key);
    }
    for (int64_t place = 0; place < count; ++place) {
      const bool is_new = taken_.insert(keys[place]);
      forbidden_of_size_[block[place].size] += is_new;
      if (first + place >= observed.count) continue;
      observed_sizes_[first + place] = block[place].size;
      if (is_new) distinct_.add_row(block[place]);
    }
  }
}

const Expansion& NegativeSampler::expansion() {
  if (!expansion_) expansion_.emplace(distinct_, num_nodes_, pair_budget_);
  return *expansion_;
}

int64_t NegativeSampler::draw(Method method, Span sizes, bool* found, int threads) {
  const int64_t end = sizes.size ? *std::max_element(sizes.begin(), sizes.end()) + int64_t{1} : 0;
  std::vector<int64_t> counts(end);
  for (const int32_t size : sizes) ++counts[size];
  taken_.make_room(sizes.size);
  fresh_.assign(end, {}), drawn_members_ = 0;
  for (int64_t size = 0; size < end; ++size) {
    if (!counts[size]) continue;
    const int64_t& total = streams_[{method, size}].found;
    const int64_t before = total;
    extend(method, size, counts[size], threads);
    counts[size] = total - before;
    drawn_members_ += fresh_[size].size() - counts[size];
  }
  drawn_sizes_.clear(), drawn_sizes_.reserve(sizes.size);
  for (int64_t slot = 0; slot < sizes.size; ++slot) {
    found[slot] = counts[sizes[slot]]-- > 0;
    if (found[slot]) drawn_sizes_.push_back(sizes[slot]);
  }
  return drawn_members_;
}

void NegativeSampler::write(int64_t* index) const {
  std::vector<const int32_t*> next;
  for (const auto& fresh : fresh_) next.push_back(fresh.data());
  int64_t *nodes = index, *owners = index + drawn_members_, negative = 0;
  const int64_t* const end = owners;
  for (const int32_t asked : drawn_sizes_) {
    const int32_t size = *next[asked];
    const int32_t* members = next[asked] + 1;
    const auto copy = [&](int32_t count) {
      for (int32_t place = 0; place < count; ++place) {
        nodes[place] = members[std::min(place, size - 1)], owners[place] = negative;
      }
    };
    // A loop of one length is never mispredicted. The next negative overwrites the excess.
    size <= kShort&& nodes + kShort <= end ? copy(kShort) : copy(size);
    nodes += size, owners += size, next[asked] = members + size, ++negative;
  }
}

void NegativeSampler::extend(Method method, int32_t size, int64_t wanted, int threads) {
  Stream& stream = streams_[{method, size}];
  const uint64_t seed = mix(mix(seed_) + 4 * uint64_t(size) + static_cast<int>(method));
  const Span nodes{nodes_.data(), static_cast<int64_t>(nodes_.size())};
  const auto run = [&](int32_t width, const auto& propose) {
    accept(stream, fresh_[size], seed, width, wanted, threads, propose);
  };
  if (method == Method::kUniform && nodes.size) {
    run(nodes.size, [&](Random& r, Draft& d) { return propose_uniform(nodes, r, d); });
  } else if (method == Method::kSized && size >= 1 && size <= nodes.size) {
    run(size, [&](Random& r, Draft& d) { return propose_sized(nodes, size, r, d); });
  } else if (method == Method::kMotif && size >= 2 && expansion().total_entries()) {
    const Expansion& graph = expansion();
    run(size, [&](Random& r, Draft& d) { return propose_motif(graph, size, r, d); });
  } else if (method == Method::kClique && size >= 2) {
    if (!groups_of_size_) {
      Lists size_of_group;
      for (int64_t group = 0; group < distinct_.count(); ++group) {
        size_of_group.items.push_back(distinct_[group].size), size_of_group.end_row();
      }
      groups_of_size_ = size_of_group.transposed(num_nodes_ + int64_t{1});
    }
    // Side by side, a start costs one cache miss.
    std::vector<int32_t> starts;
    for (const int32_t group : (*groups_of_size_)[size]) {
      starts.insert(starts.end(), distinct_[group].begin(), distinct_[group].end());
    }
    const int64_t count = starts.size() / size;
    if (!count) return;
    const Expansion& graph = expansion();
    run(size, [&](Random& r, Draft& d) {
      return propose_clique(graph, {&starts[r.below(count) * size], size}, r, d);
    });
  }
}

template <class Propose>
void NegativeSampler::accept(Stream& stream, std::vector<int32_t>& fresh, uint64_t seed,
                             int32_t width, int64_t wanted, int threads, const Propose& propose) {
  const int64_t longest =
      std::clamp<int64_t>(kStepsInRound / width, 1, std::min(kLongestRound, wanted + 1024));
  const std::unique_ptr<int32_t[]> members(new int32_t[longest * width]);
  const std::unique_ptr<Attempt[]> attempts(new Attempt[longest + kPrefetchDistance]);
  fresh.reserve(wanted * (width + 1));
  Patience patience;
  int64_t round = std::min<int64_t>({longest, wanted, 16}), failures = 0, cost = width;
  while (wanted && !stream.exhausted) {
    const int64_t share = (round - 1) / kTasksInRound + 1;
    const auto attempt_share = [&, width, seed, first = stream.attempts](int64_t task,
                                                                         void* scratch) {
      for (int64_t at = task * share, end = std::min(round, at + share); at < end; ++at) {
        Random random(seed, first + at);
        Draft draft(&members[at * width], width, scratch);
        const int32_t size = propose(random, draft) ? draft.size : 0;
        uint64_t key = 0;
        for (int32_t place = 0; place < size; ++place) key += fingerprint(draft.members[place]);
        sort_members(draft.members, size);
        attempts[at] = {key, size, int32_t(std::min<int64_t>(draft.steps + width, INT32_MAX))};
      }
    };
    parallel_for((round - 1) / share + 1, round * cost < kStepsWorthThreads ? 1 : threads,
                 Draft::scratch_bytes(width), attempt_share);
    std::fill_n(&attempts[round], kPrefetchDistance, Attempt{});
    int64_t steps = 0, filled = fresh.size();
    fresh.resize(filled + std::min(round, wanted) * (width + 1));
    for (int64_t at = 0; at < round && wanted && !stream.exhausted; ++at, ++stream.attempts) {
      taken_.prefetch(attempts[at + kPrefetchDistance].key);
      const Attempt& attempt = attempts[at];
      steps += attempt.steps;
      if (attempt.size && taken_.insert(attempt.key)) {
        fresh[filled++] = attempt.size;
        for (const int32_t node : Span{&members[at * width], attempt.size}) fresh[filled++] = node;
        --wanted, ++stream.found, patience.reward();
      } else {
        const int64_t known = stream.found + forbidden_of_size_[width];
        ++failures, stream.exhausted = patience.runs_out(attempt.steps, known);
      }
    }
    fresh.resize(filled);
    // Rounds grow while attempts are cheap and many are still needed.
    cost = steps / round + 1;
    round = std::min({longest, 32 * round, kStepsInRound / cost + 1, wanted + failures / 8 + 1});
  }
}

}  // namespace lfh::sampling
