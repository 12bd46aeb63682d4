#include "sampling/negatives.h"

#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "host/parallel.h"
#include "sampling/proposals.h"

namespace lfh::sampling {
namespace {

constexpr int64_t kPrefetchDistance = 16;
constexpr int32_t kShort = 6, kMostRanked = 64;
constexpr int64_t kGroupsAtOnce = 1 << 8, kCachedRound = 1 << 10;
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
  if (size > kMostRanked) return std::sort(members, members + size);
  if (size > kShort) {  // Each goes after as many as are smaller, counted four at a time.
    using Lanes = int32_t __attribute__((vector_size(16)));
    Lanes held[kMostRanked / 4];
    held[(size - 1) / 4] = Lanes{};
    std::memcpy(held, members, sizeof(int32_t) * size);
    int32_t ranks[kMostRanked];
    for (int32_t first = 0; first < size; first += 4) {
      Lanes smaller{};
      for (int32_t other = 0; other < size; ++other) smaller -= held[first / 4] > members[other];
      std::memcpy(ranks + first, &smaller, sizeof smaller);
    }
    for (int32_t at = 0; at < size; ++at) members[ranks[at]] = held[at / 4][at % 4];
    return;
  }
#pragma GCC unroll 6
  for (int32_t end = 1; end < size; ++end) {  // Without branches, which would be mispredicted.
    int32_t moving = members[end];
#pragma GCC unroll 6
    for (int32_t place = 0; place < end; ++place) {
      const int32_t held = members[place];
      members[place] = std::min(held, moving);
      moving = std::max(held, moving);
    }
    members[end] = moving;
  }
}

// Calls `work` with a usual size as a constant, so that the loops over members are unrolled.
template <int32_t kTried = 2, class Work>
void with_constant(int32_t size, const Work& work) {
  if constexpr (kTried > kShort) {
    work(size);
  } else {
    size == kTried ? work(std::integral_constant<int32_t, kTried>{})
                   : with_constant<kTried + 1>(size, work);
  }
}

}  // namespace

NegativeSampler::NegativeSampler(ListsView observed, ListsView excluded, int32_t num_nodes,
                                 Span nodes, int64_t most, int64_t pair_budget, uint64_t seed)
    : num_nodes_(num_nodes),
      nodes_(nodes.begin(), nodes.end()),
      pair_budget_(pair_budget),
      seed_(seed),
      taken_(observed.count + excluded.count + most),
      observed_sizes_(observed.count),
      forbidden_of_size_(num_nodes + int64_t{1}) {
  distinct_.offsets.reserve(observed.count + 1);
  distinct_.items.resize(observed.offsets[observed.count]);
  forbid(observed, true);
  distinct_.items.resize(distinct_.offsets.back());
  forbid(excluded, false);
}

void NegativeSampler::forbid(ListsView groups, bool are_observed) {
  std::vector<int32_t> last_group(groups.count ? num_nodes_ : 0, -1), members;
  uint64_t keys[kGroupsAtOnce];
  int32_t ends[kGroupsAtOnce];
  for (int64_t first = 0; first < groups.count; first += kGroupsAtOnce) {
    const int64_t count = std::min(kGroupsAtOnce, groups.count - first);
    const int32_t* offsets = groups.offsets + first;
    members.resize(offsets[count] - offsets[0]);
    for (int32_t place = 0, filled = 0; place < count; ++place) {
      uint64_t key = 0;
      for (const int32_t node : groups[first + place]) {
        if (std::exchange(last_group[node], first + place) == first + place) continue;
        members[filled++] = node, key += fingerprint(node);
      }
      ends[place] = filled;
      taken_.prefetch(keys[place] = key);
    }
    // Each run of groups that are not repeats is copied at once.
    int32_t begin = 0, run = 0;
    const auto keep_run = [&] {
      if (!are_observed) return;
      std::copy(members.data() + run, members.data() + begin,
                distinct_.items.data() + distinct_.offsets.back() - (begin - run));
    };
    for (int64_t place = 0; place < count; begin = ends[place++]) {
      const int32_t size = ends[place] - begin;
      if (are_observed) observed_sizes_[first + place] = size;
      if (taken_.insert(keys[place])) {
        ++forbidden_of_size_[size];
        if (are_observed) distinct_.offsets.push_back(distinct_.offsets.back() + size);
      } else {
        keep_run(), run = ends[place];
      }
    }
    keep_run();
  }
}

const Expansion& NegativeSampler::expansion() {
  if (!expansion_) expansion_.emplace(distinct_, num_nodes_, pair_budget_);
  return *expansion_;
}

int64_t NegativeSampler::draw(Method method, Span sizes, bool* found, int threads) {
  std::vector<int64_t> counts;
  for (const size_t size : sizes) {
    if (size >= counts.size()) counts.resize(size + 1);
    ++counts[size];
  }
  const int64_t end = counts.size();
  fresh_.assign(end, {}), drawn_members_ = 0;
  for (int64_t size = 0; size < end; ++size) {
    if (!counts[size]) continue;
    const int64_t& total = streams_[{method, size}].found;
    const int64_t before = total;
    with_constant(size, [&](auto known) { extend(method, known, counts[size], threads); });
    counts[size] = total - before;
    drawn_members_ += fresh_[size].size() - counts[size];
  }
  if (std::reduce(counts.begin(), counts.end()) == sizes.size) {
    std::fill_n(found, sizes.size, true), drawn_sizes_.assign(sizes.begin(), sizes.end());
    return drawn_members_;
  }
  drawn_sizes_.clear();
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
#pragma GCC unroll 6
      for (int32_t place = 0; place < count; ++place) {
        nodes[place] = members[std::min(place, size - 1)], owners[place] = negative;
      }
    };
    // A loop of one length is never mispredicted. The next negative overwrites the excess.
    size <= kShort&& nodes + kShort <= end ? copy(kShort) : copy(size);
    nodes += size, owners += size, next[asked] = members + size, ++negative;
  }
}

template <class Size>
void NegativeSampler::extend(Method method, Size size, int64_t wanted, int threads) {
  Stream& stream = streams_[{method, +size}];
  const uint64_t seed = mix(mix(seed_) + 4 * uint64_t(size) + static_cast<int>(method));
  const Span nodes{nodes_.data(), static_cast<int64_t>(nodes_.size())};
  const auto run = [&](auto width, const auto& propose) {
    accept(stream, fresh_[size], seed, width, wanted, threads, propose);
  };
  if (method == Method::kUniform && nodes.size) {
    run(int32_t(nodes.size), [&](Random& r, Draft& d) { return propose_uniform(nodes, r, d); });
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

template <class Size, class Propose>
void NegativeSampler::accept(Stream& stream, std::vector<int32_t>& fresh, uint64_t seed, Size width,
                             int64_t wanted, int threads, const Propose& propose) {
  const int64_t longest =
      std::clamp<int64_t>(kStepsInRound / width, 1, std::min(kLongestRound, wanted + 1024));
  const std::unique_ptr<int32_t[]> members(new int32_t[longest * width]);
  const std::unique_ptr<Attempt[]> attempts(new Attempt[longest + kPrefetchDistance]);
  fresh.reserve(wanted * (width + 1));
  Patience patience;
  int64_t round = std::min<int64_t>({longest, wanted, 16}), failures = 0, cost = width;
  while (wanted && !stream.exhausted) {
    const int64_t share = (round - 1) / kTasksInRound + 1;
    const auto attempt_share = [&, width, seed, first = stream.attempts](
                                   int64_t task, void* scratch) __attribute__((flatten)) {
      for (int64_t at = task * share, end = std::min(round, at + share); at < end; ++at) {
        Random random(seed, first + at);
        Draft draft(&members[at * width], width, scratch);
        Attempt attempt{};
        if (propose(random, draft)) {
          attempt.size = std::is_integral_v<Size> ? draft.size : +width;
#pragma GCC unroll 6
          for (int32_t place = 0; place < attempt.size; ++place) {
            attempt.key += fingerprint(draft.members[place]);
          }
          sort_members(draft.members, attempt.size);
        }
        attempt.steps = std::min<int64_t>(draft.steps + width, INT32_MAX);
        attempts[at] = attempt;
      }
    };
    parallel_for((round - 1) / share + 1, round * cost < kStepsWorthThreads ? 1 : threads,
                 Draft::scratch_bytes(width), attempt_share);
    std::fill_n(&attempts[round], kPrefetchDistance, Attempt{});
    int64_t steps = 0, filled = fresh.size();
    fresh.resize(filled + std::min(round, wanted) * (width + 1));
    int32_t* next = &fresh[filled];
    Stream now = stream;  // A copy can stay in registers.
    for (int64_t at = 0; at < round && wanted && !now.exhausted; ++at, ++now.attempts) {
      taken_.prefetch(attempts[at + kPrefetchDistance].key);
      const Attempt attempt = attempts[at];
      steps += attempt.steps;
      if (attempt.size && taken_.insert(attempt.key)) {
        *next = attempt.size;
        std::memcpy(next + 1, &members[at * width], sizeof(int32_t) * width);
        next += attempt.size + 1, --wanted, ++now.found, patience.reward();
      } else {
        const int64_t known = now.found + forbidden_of_size_[width];
        ++failures, now.exhausted = patience.runs_out(attempt.steps, known);
      }
    }
    stream = now;
    fresh.resize(next - fresh.data());
    // Rounds grow while attempts are cheap and many are still needed.
    cost = steps / round + 1;
    round = std::min({longest, 32 * round, kStepsInRound / cost + 1, wanted + failures / 8 + 1});
    if (threads == 1 || round * cost < kStepsWorthThreads) round = std::min(round, kCachedRound);
  }
}

}  // namespace lfh::sampling
