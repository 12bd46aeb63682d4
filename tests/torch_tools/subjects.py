"""Every public kernel and hypergraph layer, as a module of a hypergraph and of tensors.

A kernel needs a line in KERNELS. A layer is found by its name in `lfh_ext.nn`, and needs
a line in LAYERS only if `Layer(F, F)(x, hypergraph)` does not fit it, or to try other settings.
"""

import torch
from torch import nn

from lfh_ext import Incidence, kernels, models
from lfh_ext import nn as layers
from lfh_ext.kernels._steps.epilogue import seeded_dropout

N, M, NNZ, H, F = 7, 5, 13, 2, 4
# Shuffled, with a repeat. Node 6 and hyperedge 2 are empty.
INDEX = torch.tensor(
    [[0, 3, 1, 2, 5, 2, 4, 0, 3, 1, 4, 5, 0], [0, 1, 0, 4, 3, 0, 1, 4, 3, 1, 4, 3, 0]]
)
OTHER_INDEX = torch.stack([N - 1 - INDEX[0], INDEX[1].flip(0)])

# name: (function of an Incidence and tensors, the tensors' shapes). After a colon comes a variant.
KERNELS = {
    "aggregate": (lambda inc, x: kernels.aggregate(x, inc), [(N, F)]),
    "aggregate:weighted": (lambda inc, x, w: kernels.aggregate(x, inc, w), [(N, H, F), (NNZ, H)]),
    "aggregate:max": (lambda inc, x: kernels.aggregate(x, inc, reduce="max"), [(N, F)]),
    "aggregate:min": (lambda inc, x: kernels.aggregate(x, inc, reduce="min"), [(N, F)]),
    "aggregate:std": (lambda inc, x, w: kernels.aggregate(x, inc, w, "std"), [(N, F), (NNZ,)]),
    "self_attention": (lambda inc, *qkv: kernels.self_attention(*qkv, inc), [(NNZ, H, F)] * 3),
    "solve_affine": (
        lambda inc, x, target, penalty: kernels.solve_affine(x, inc, target, penalty),
        [(N, F), (M, F), (M,)],
    ),
    "solve_nonnegative": (
        lambda inc, x, target: kernels.solve_nonnegative(x, inc, target, steps=4),
        [(N, F), (M, F)],
    ),
    "propagate": (
        lambda inc, x, s, b: kernels.propagate(x, inc, edge_scale=s, add=x, add_scale=0.5, bias=b),
        [(N, F), (M,), (F,)],
    ),
    "reconstruct": (
        lambda inc, x, weight, target: kernels.reconstruct(x, inc, weight, target),
        [(N, F), (NNZ,), (M, F)],
    ),
    "scores": (lambda inc, q, k: kernels.scores(q, k, inc), [(N, H, F), (M, H, F)]),
    "softmax": (lambda inc, logits: kernels.softmax(logits, inc), [(NNZ, H)]),
    "attention": (
        lambda inc, q, k, bias: kernels.attention(q, k, inc, bias=bias),
        [(N, H, F), (M, H, F), (NNZ,)],
    ),
    "gather": (lambda inc, x: kernels.gather(x, inc), [(N, F)]),
    "reduce": (lambda inc, values: kernels.reduce(values, inc), [(NNZ, F)]),
    "reduce:max": (lambda inc, values: kernels.reduce(values, inc, "max"), [(NNZ, F)]),
    "additive_attention": (
        lambda inc, value, q, k: kernels.additive_attention(q - 1, k - 1, inc, value),
        [(M, H, F), (N, H), (M, H)],
    ),
    # Tools draw different masks, and vmap refuses to draw: so all is dropped, with a given seed.
    "dropout": (
        lambda inc, x: kernels.gather(x + seeded_dropout(x, 1.0, torch.tensor([7])), inc),
        [(N, F)],
    ),
    "epilogue": (
        lambda inc, x, b, w: kernels.epilogue(
            kernels.aggregate(x, inc), bias=b, activation="elu", layer_norm=True, norm_weight=w
        ),
        [(N, F), (F,), (F,)],
    ),
    "epilogue:relu": (
        lambda inc, x, b: kernels.epilogue(
            kernels.gather(x, inc), bias=b, residual=kernels.gather(x, inc), post_activation="relu"
        ),
        [(N, F), (F,)],
    ),
    "pair_aggregate": (
        lambda inc, a, b, s: kernels.pair_aggregate(a, b, inc, "elu", True, scale=s),
        [(N, F), (M, F), (NNZ,)],
    ),
}
# ONNX has no linear solver, and its exporters say so.
REFUSED = {"solve_affine": ("onnx", "linalg_solve_ex")}
NOT_KERNELS = {"reference"}

# name: (constructor, the shapes of x and of the tensors that follow the hypergraph)
LAYERS = {
    "HypergraphConv:attention": (
        lambda: layers.HypergraphConv(F, F, use_attention=True, heads=H),
        [(N, F), (M, 1), (M, F)],
    ),
    "HGNNConv:weighted": (lambda: layers.HGNNConv(F, F, use_bn=True), [(N, F), (M,)]),
    "EDHNNConv": (lambda: layers.EDHNNConv(F), [(N, F)]),
    "UniGCNIIConv": (lambda: layers.UniGCNIIConv(F), [(N, F), (N, F)]),
    "HNHNConv": (lambda: layers.HNHNConv(F, F, alpha=-1.5, beta=-0.5), [(N, F)]),
    "HyperGCNConv": (lambda: layers.HyperGCNConv(F, F, use_mediator=True), [(N, F)]),
    "UniGIN": (lambda: models.UniGIN(F, F, F, level="hyperedge", self_loops=False), [(N, F)]),
}

for _name in layers.__all__:
    _layer = getattr(layers, _name)
    if layers.HypergraphModule in getattr(_layer, "__mro__", ())[1:]:
        LAYERS.setdefault(_name, (lambda layer=_layer: layer(F, F), [(N, F)]))


class Subject(nn.Module):
    """A fresh kernel or layer with seeded weights, called as `subject(hypergraph, *tensors)`."""

    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        make, shapes = (KERNELS | LAYERS)[name]
        self.kernel, self.layer = (make, None) if name in KERNELS else (None, make().eval())
        # Weights are positive, so that no mean divides by nearly zero.
        self.inputs = tuple(
            torch.randn(shape) if shape[-1] == F else torch.rand(shape) + 0.5 for shape in shapes
        )

    def forward(self, structure, x, *others):
        if self.layer is not None:
            return self.layer(x, structure, *others)
        inc = structure if isinstance(structure, Incidence) else Incidence(structure, N, M)
        return self.kernel(inc, x, *others)
