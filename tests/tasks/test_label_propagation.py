import torch
import torch.nn.functional as F

from lfh_ext import Graph
from lfh_ext.encoding import Encoder
from lfh_ext.encoding.frozen import FrozenGraph
from lfh_ext.encoding.paths import CentredPath
from lfh_ext.graph.relations import Relations
from lfh_ext.stages import Query
from lfh_ext.tasks.node.label_propagation import propagate_labels

from ..graph.test_weights import tastes


def propagated(graph, paths, sources, labels):
    """At each node of the first type."""
    frozen, count = FrozenGraph(Encoder.fit(graph, [0], 1, 4, False)[0], graph), graph.counts[0]
    values = torch.zeros(count, labels.shape[1] + 1, dtype=torch.float64)
    values[sources] = F.pad(labels, (0, 1), value=1).double()
    query = Query(frozen, graph.starts, 0, torch.arange(count))
    return propagate_labels(query, paths, lambda node_type: values, labels.shape[1])


def test_a_nodes_own_label_has_no_vote():
    edges = torch.tensor([[0, 1, 2, 2, 0, 0], [3, 3, 3, 4, 0, 1]])
    relations = Relations.of(graph := Graph({"paper": 3, "author": 2}, torch.ones(5, 1), edges))
    number = {
        (kind.source, kind.target, kind.implied): r
        for r, kind in enumerate(relations.schema.relations)
    }
    paths = [(0, (number[1, 0, True], number[0, 1, False])), (0, (number[0, 0, False],))]
    means = propagated(graph, paths, torch.tensor([0, 2]), torch.eye(2))
    third = (1 / 3) / (1 / 3 + 0.1)
    both = (1 / 3) / (2 / 3 + 0.1)
    expected = [
        [[0, third], [0, 0]],
        [[both, both], [1 / 1.1, 0]],
        [[(1 / 6) / (1 / 6 + 0.1), 0], [0, 0]],
    ]
    torch.testing.assert_close(means, torch.tensor(expected))


def test_labels_propagate_by_agreement_and_never_return_to_their_node():
    graph = tastes("ratings", users=120)
    users = torch.arange(120)
    paths, labels = [(0, (1, 0)), (0, CentredPath((1, 0)))], torch.eye(3)[graph.labels[:120]]
    means = propagated(graph, paths, users, labels - 1 / 3)
    assert (means[:, 1].argmax(1) == graph.labels[:120]).float().mean() > 0.9
    alone = propagated(graph, paths, users[1:], labels[1:] - 1 / 3)
    torch.testing.assert_close(alone[0], means[0], rtol=0, atol=1e-7)
