"""Our evaluation of LightGBM's trees."""

import lightgbm
import numpy as np
import pytest

from lfh_ext._boosting import MOST_CATEGORIES, Forest, repeatable

X = np.random.default_rng(0).normal(size=(700, 5)).round(1) * [1, 1e9, 1e-9, 1, 0]


def booster(y, **settings):
    settings = repeatable(0, len(X)) | settings
    return lightgbm.train(settings, lightgbm.Dataset(X, y, params=settings), 12)


@pytest.mark.parametrize("rows", [0, 1, 9, 700])
def test_the_sums_are_lightgbms(rows):
    classes = booster((X[:, 0] > 0) + 1 * (X[:, 1] > 0), objective="multiclass", num_class=3)
    numbers, constant = booster(X[:, 0] * X[:, 3], extra_trees=True), booster(np.full(700, 2.5))
    expected = classes.predict(X, raw_score=True)
    expected[:, 1] += numbers.predict(X, num_iteration=5)
    expected[:, 2] += 2.5
    forest = Forest.of([(classes, 12, 0), (numbers, 5, 1), (constant, 12, 2)])
    np.testing.assert_allclose(forest(X[:rows]), expected[:rows], atol=1e-12)


def test_categories_are_grouped_as_by_lightgbm():
    random = np.random.default_rng(0)
    x = np.c_[random.integers(MOST_CATEGORIES, size=(3000, 2)), random.normal(size=3000)]
    y = random.normal(size=MOST_CATEGORIES)[x[:, 1].astype(int)] * x[:, 2] + x[:, 0] % 3
    settings = repeatable(0, len(x)) | {"min_data_per_group": 5}
    model = lightgbm.train(settings, lightgbm.Dataset(x, y, categorical_feature=[0, 1]), 12)
    forest = Forest.of([(model, 12, 0)])
    assert {-1, -2} < {*forest.splits[:, 0]}
    np.testing.assert_allclose(forest(x)[:, 0], model.predict(x), atol=1e-12)


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [(0, (1, 1), 0), (0, (0, 2), 9999), (0, (0, 0), -6), (2, (0, 0), 9999), (0, (0, 0), 5)],
)
def test_damaged_trees_are_refused(array, place, value):
    forest = Forest.of([(booster(X[:, 0]), 3, 0)])
    arrays = [forest.splits, forest.values, forest.roots]
    arrays[array][place] = value
    with pytest.raises(ValueError, match="the trees"):
        Forest(*arrays)(X)
