"""`auto`: scores that are chances, completions, and suggestions of the log's sizes."""

from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
import torch

from lfh_ext import hyperlink
from lfh_ext.hyperlink.features.snapshot import Snapshot
from lfh_ext.hyperlink.groups import Groups
from lfh_ext.hyperlink.log import Log
from lfh_ext.hyperlink.predictors.auto.generators import GENERATORS, Generators

from .logs import incidence, noise, recipes, sets, teams


def fit(groups, **options):
    return hyperlink.predictor(**options).fit(incidence(groups), np.arange(len(groups)))


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_generator_draws_with_the_probabilities_that_it_states(generator):
    groups = [[0, 1], [0, 1, 2], [1, 2, 3], [0, 1, 2], [3, 4], [2, 3, 4, 5], [1, 4, 5], [6]]
    generators = Generators(Snapshot(Log.of(incidence(groups, 8), np.arange(8))))
    triples = Groups.from_rows(np.array(list(combinations(range(8), 3))), 8)
    expected = 50_000 * np.exp(generators.log_probabilities(triples)[:, generator])
    drawn = Counter(generators.draw(generator, 3, 50_000, np.random.default_rng(0)).keys)
    assert (np.abs([drawn[key] for key in triples.keys] - expected) <= 4 * np.sqrt(expected)).all()


def test_scores_are_flat_on_noise():
    model, log = fit(groups := noise(400, 200, (3, 4))), incidence(groups)
    for method in ("sized", "motif", "clique"):
        scores = model.score(hyperlink.sample_negatives(log, method, 50))
        assert scores.tolist() == pytest.approx([100 / comb(200, 3)] * 50, rel=0.05)


def test_scores_are_chances():
    """A third of the 200 groups to come have each size, and lie in one of eight teams of 12."""
    model = fit(teams(800))
    for size in (2, 3, 4):
        chance = 1 - np.exp(-200 / 3 / (8 * comb(12, size)))
        scores = model.score(incidence(list(combinations(range(12, 24), size))))
        assert chance / 2 < scores.mean() < 2 * chance
        assert model.score(incidence([range(0, 12 * size, 12)])) < chance / 10


def test_features_serve_nodes_that_it_has_not_seen():
    features = torch.eye(40)[torch.arange(480) // 12].to_sparse()
    groups = [group for group in teams(900, 40) if not {0, 12} & set(group)]
    model = hyperlink.predictor().fit(incidence(groups, 480), features=features)
    own, other = model.score(incidence([[0, 1], [12, 13], [0, 13], [12, 1]])).view(2, 2)
    assert own.min() > other.max()


def test_the_log_decides_whether_repeats_come_first():
    distinct = list(map(list, dict.fromkeys(map(tuple, teams(900)))))
    asked = [group for group in distinct[:200] if len(group) == 3]
    partial, hidden = incidence([g[:2] for g in asked]), torch.tensor([g[2] for g in asked])

    def repeats(model):
        return (model.complete(partial, 3)[0] == hidden[:, None]).any(dim=1).float().mean()

    never = fit(distinct)
    often = fit([g for at, new in enumerate(distinct) for g in (new, distinct[at // 2])])
    assert repeats(never) < 0.1 < 0.5 < repeats(often)
    never.habit_share, often.habit_share = 0, 1
    assert repeats(often) < 0.1 < 0.5 < repeats(never)


def test_the_next_row_is_ranked_by_its_repeats_and_a_new_group_apart():
    """Node 0 meets ten others again and again, and twenty more once each."""
    rng = np.random.default_rng(0)
    rows = [[hub, hub + 1 + rng.integers(10)] for hub in rng.integers(8, size=4000) * 50]
    for at, (hub, other) in enumerate(rng.permutation(np.argwhere(np.ones((8, 20))))):
        rows[25 * at] = [50 * hub, 50 * hub + 11 + other]
    model, asked = fit(rows), incidence([[0]])
    nodes, scores = model.complete(asked)
    assert sorted(nodes[0].tolist()) == list(range(1, 11)) and 0.8 < scores.sum() <= 1
    assert not set(model.complete(asked, new_only=True)[0][0].tolist()) & set(range(31))


def test_recipes_are_completed_as_well_as_by_ease_and_suggested_in_their_sizes():
    split = hyperlink.split(incidence(recipes(700)), np.arange(700))
    test = Groups.of(split.test)
    partial, hidden = test[np.tile(range(len(test)), 9)].hide_one(np.random.default_rng(0))
    hits = {}
    for name in ("ease", "auto"):
        model = hyperlink.predictor(name).fit(split.past, split.times)
        hits[name] = (
            (model.complete(partial.incidence())[0].numpy() == hidden[:, None]).any(1).mean()
        )
        groups, scores = model.suggest(50)
        assert groups.num_edges == 50 and set(map(len, sets(groups))) <= set(range(7, 13))
    assert hits["auto"] > hits["ease"] - 0.02 > 0.3 and scores.max() < 0.01


def test_a_fallback_is_announced():
    with pytest.warns(UserWarning, match="too few groups.*are not chances"):
        groups, _ = fit(recipes(8)).suggest(5)
    assert min(map(len, sets(groups))) >= 7
