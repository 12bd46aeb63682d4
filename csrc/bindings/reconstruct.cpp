#include "common/reconstruct.h"

#include "bindings/kernel.h"

namespace lfh {

LFH_BIND_CPU(residuals, Residuals, LFH_FIELD(rows), LFH_FIELD(width), LFH_FIELD(source),
             LFH_FIELD(weight), LFH_FIELD(target), LFH_FIELD(directions), LFH_FIELD(lengths),
             LFH_FIELD(workspace))
LFH_BIND_CPU(norm_gradient, NormGradient, LFH_FIELD(count), LFH_FIELD(width), LFH_FIELD(directions),
             LFH_FIELD(lengths), LFH_FIELD(grad), LFH_FIELD(out))
LFH_BIND_CPU(negate, Negate, LFH_FIELD(count), LFH_FIELD(source), LFH_FIELD(out))

}  // namespace lfh
