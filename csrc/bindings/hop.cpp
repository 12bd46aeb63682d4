#include "common/hop.h"

#include "bindings/kernel.h"

namespace lfh {

#define LFH_FIELDS                                                                 \
  LFH_FIELD(rows), LFH_FIELD(width), LFH_FIELD(source), LFH_FIELD(source_scale),   \
      LFH_FIELD(row_scale), LFH_FIELD(mean), LFH_FIELD(add), LFH_FIELD(add_scale), \
      LFH_FIELD(bias), LFH_FIELD(out), LFH_FIELD(workspace)

LFH_BIND(hop, Hop, LFH_FIELDS)
LFH_BIND_CPU(weighted_hop, WeightedHop, LFH_FIELDS)

}  // namespace lfh
