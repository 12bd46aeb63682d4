"""What LFH's layers owe to torch's conventions."""

import pytest
import torch

from lfh_ext import nn
from lfh_ext.data import generate_graph
from lfh_ext.graph.relations import Relations
from lfh_ext.models import LFH, Architecture, HypergraphLayer
from lfh_ext.nn import LabelCarrying

GRAPH = generate_graph((30, 20, 4))
SCHEMA = Relations.of(GRAPH).schema
LAYERS = {
    nn.CrossRelationConv: (8, SCHEMA),
    nn.GATConv: (8, 2),
    nn.GCNConv: (8,),
    nn.HGTConv: (8, 2, SCHEMA),
    nn.RelationalConv: (8, SCHEMA),
    nn.TypedLinear: ([3, 4], 8),
    nn.HyperedgeConstruction: (8, 2),
    nn.TypedAttention: (8, 2, 3, 2),
    LabelCarrying: (8,),
    HypergraphLayer: (Architecture(), 3, 2),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_resetting_gives_the_weights_of_a_new_layer(layer):
    torch.manual_seed(1)
    new, used = (layer(*LAYERS[layer]) for _ in range(2))
    for parameter in used.parameters():
        parameter.data.fill_(7)
    torch.manual_seed(1)
    used.reset_parameters()
    torch.testing.assert_close(used.state_dict(), new.state_dict(), rtol=0, atol=0)


def test_a_pass_in_inference_mode_does_not_stop_training():
    model, other = LFH(GRAPH, 3), generate_graph((35, 20, 4), seed=1)
    candidates = model(other).hypergraph.candidates.to("cpu")
    model.encode(GRAPH)
    with torch.inference_mode():
        model(other, candidates)
    model(other, candidates).logits.sum().backward()
    assert model.layers[0].attention.key.grad.any()
