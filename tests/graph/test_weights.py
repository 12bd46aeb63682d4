from dataclasses import replace

import numpy as np
import pytest
import torch

from lfh_ext.encoding import Encoder
from lfh_ext.graph import Graph
from lfh_ext.graph.neighbourhoods import sample_neighbourhood
from lfh_ext.graph.relations import Relations
from lfh_ext.graph.weights import WeightScale
from lfh_ext.training import Schedule, load, train

RATES = ("user", "rates", "item")
NAN = float("nan")


def tastes(weights, users=300, items=30, each=10, seed=0):
    """Every user links to items at random, so only the weights can tell its class."""
    r = np.random.default_rng(seed)
    labels, user = r.integers(3, size=users), np.arange(users).repeat(each)
    item = r.random((users, items)).argsort()[:, :each].ravel()
    likes, noise = item % 3 == labels[user], r.normal(size=len(user))
    given = {
        "ratings": np.clip(np.round(2.2 + 2 * likes + 0.8 * noise), 1, 5),
        "amounts": np.exp(3 * likes + 1.5 * noise) * (r.random(len(user)) > 0.05),
        "signs": np.where(r.random(len(user)) < 0.1, np.nan, np.sign(2 * likes - 1 + noise / 2)),
        "levels": 10 ** (labels[user] + noise),
    }[weights]
    nodes, edges = {"user": users, "item": items}, {RATES: np.stack([user, item])}
    return Graph.from_types(nodes, edges, labels={"user": labels}, edge_weight={RATES: given})


def test_weights_alone_tell_the_label_and_are_saved(tmp_path):
    graph, settings = tastes("ratings"), {"schedule": Schedule(epochs=15), "train_ratio": 0.5}
    run = train(graph, **settings)
    assert run.metrics["test"]["macro_f1"] > 0.9
    assert train(replace(graph, edge_weight=None), **settings).metrics["test"]["macro_f1"] < 0.5
    run.trained.save(tmp_path / "model")
    assert torch.equal(load(tmp_path / "model").probabilities(), run.trained.probabilities())


@pytest.mark.parametrize("weights", ["amounts", "signs", "levels"])
def test_meta_path_features_hold_what_the_weights_tell(weights):
    from sklearn.linear_model import LogisticRegression

    graph = tastes(weights)
    x, y = Encoder.fit(graph, [0], 2, 16, False)[1].paths[0], graph.labels[:300]
    assert LogisticRegression(C=10).fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.8


def test_equal_weights_change_no_bit_and_the_unit_changes_nothing():
    def inputs(weights):
        torch.manual_seed(0)
        return Encoder.fit(replace(graph, edge_weight=weights), [0], 2, 16, False)[1].paths[0]

    graph = tastes("amounts", users=60)
    assert torch.equal(inputs(None), inputs(torch.full((600,), 3.0)))
    for factor in (2.0**-40, -4):
        assert torch.equal(inputs(graph.edge_weight), inputs(graph.edge_weight * factor))


def test_repeated_edges_add_up_and_every_copy_of_a_relation_has_its_weights():
    edges, weights = [[0, 1, 0, 1, 1], [0, 0, 0, 1, 1]], [2, NAN, 3, NAN, -1]
    graph = Graph.from_types({"user": 2, "item": 2}, {RATES: edges}, edge_weight={RATES: weights})
    relations = Relations.of(graph)
    assert [w.nan_to_num(9).tolist() for w in relations.weights] == [[5, 9, -1]] * 2
    assert sample_neighbourhood(relations, torch.tensor([0]), 1)[1].weights[1].tolist() == [5]
    turned = replace(graph, edge_index=graph.edge_index.flip(0))
    assert Relations.of(turned, relations.schema).weights[0].nan_to_num(9).tolist() == [5, 9, -1]
    both = {RATES: edges, ("item", "rated by", "user"): edges[::-1]}
    both = Graph.from_types({"user": 2, "item": 2}, both, edge_weight={RATES: weights})
    assert Relations.of(both).weights[1].nan_to_num(9).tolist() == [5, 9, -1]
    bare = Relations.of(replace(graph, edge_weight=None), relations.schema)
    assert bare.shares(0).tolist() == [0.5, 0.5, 1]
    assert not bare.shares(0, centred=True).any()
    unweighted = Relations.of(replace(graph, edge_weight=None)).schema
    assert Relations.of(graph, unweighted).weights == (None, None)


def test_a_poor_rating_is_evidence_against_and_no_weight_drowns_the_rest():
    scale = WeightScale.fit(torch.tensor([1.0, 2, 3, 4, 5, NAN]))
    low, high, missing, huge = scale.scores(torch.tensor([1, 5, NAN, 1e30])).tolist()
    assert low < missing == 0 < high < huge <= 4
    zero, one, missing, huge = scale.strengths(torch.tensor([0, 1, NAN, 1e6])).tolist()
    assert 0 < zero < one < missing == 1 < huge < 20


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"edge_weight": {RATES: [1, 2]}}, r"weights of .* have shape \[2\]; expected \[1\]"),
        ({"edge_weight": {RATES: [np.inf]}}, "edge_weight is infinite at edge 0"),
        ({"edge_weight": {"rates": [1]}}, "weights are given for rates"),
        ({"values": {"user": [1, -np.inf]}}, "values is infinite at node 1"),
        ({"values": {"user": [1, 2]}, "labels": {"user": [0, 1]}}, "not both"),
        ({"values": {"user": [1, NAN]}, "split": {"user": ([1], [], [])}}, "has no label"),
    ],
)
def test_faulty_numbers_are_refused(parts, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_types({"user": 2, "item": 1}, {RATES: [[0], [0]]}, **parts)
