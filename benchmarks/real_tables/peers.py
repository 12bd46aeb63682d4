"""LightGBM, CatBoost, a linear model and a constant, each fed every column in its best form."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize

from .problems import Problem

_RATE, _MOST_ROUNDS, _PATIENCE = 0.05, 3000, 50
_FOLDS, _SMOOTHING, _MOST_MULTI_HOT, _FEWEST_USES = 5, 5.0, 300, 10
_PENALTIES, _PRIOR_POWERS = (100.0, 10.0, 1.0, 0.1), (0.0, 0.25, 0.5, 0.75, 1.0)

Scores = Callable[[np.ndarray], np.ndarray]
"""For some rows, their classes' probabilities or their numbers."""


class Fed:
    """A table as a careful user would prepare it. Only training labels go into a feature."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed
        self.train, self.val = problem.rows("train"), problem.rows("val")
        frame, labels = problem.frame, problem.frame[problem.label]
        if problem.is_regression:
            self.y = labels.to_numpy(float)
            self.targets = self.y[:, None]
        else:
            self.classes = np.unique(labels.to_numpy()[self.train])
            self.y = pd.Index(self.classes).get_indexer(labels)
            self.targets = np.eye(len(self.classes))[self.y]
            self.val = self.val[self.y[self.val] >= 0]
        special = [problem.id, problem.label, "split", *problem.link, *problem.text]
        self.plain = frame.drop(columns=special).apply(_typed)
        counter = CountVectorizer(tokenizer=_values, token_pattern=None, binary=True)
        self.links = {
            c: csr_array(counter.fit_transform(frame[c].fillna(""))) for c in problem.link
        }

    @cached_property
    def words(self) -> list[csr_array]:
        """TF-IDF of each text column, and each link column's values."""
        vectorizer, frame = TfidfVectorizer(min_df=2, sublinear_tf=True), self.problem.frame
        texts = [vectorizer.fit_transform(frame[c].fillna("")) for c in self.problem.text]
        return [*texts, *map(normalize, self.links.values())]

    def for_trees(self) -> pd.DataFrame:
        """Numbers and categories; for each link column its common values, their count and their
        mean label; and a ridge regression on all words and link values."""
        blocks = []
        for values in self.links.values():
            uses = values.sum(axis=0)
            common = np.argsort(-uses, kind="stable")[
                : min(_MOST_MULTI_HOT, (uses >= _FEWEST_USES).sum())
            ]
            blocks += [values[:, common].toarray(), values.sum(axis=1)[:, None]]
            blocks.append(self._out_of_fold(values, self._target_means))
        if self.words:
            blocks.append(self._out_of_fold(csr_array(hstack(self.words)), self._ridge))
        made = pd.DataFrame(np.hstack(blocks or [np.empty((len(self.y), 0))]), dtype=np.float32)
        joined = pd.concat([self.plain, made], axis=1)
        return joined.set_axis([f"x{n}" for n in range(joined.shape[1])], axis=1)

    def for_linear(self) -> csr_array:
        numbers = self.plain.select_dtypes("number")
        scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).clip(-5, 5)
        flags = [
            pd.get_dummies(column) for _, column in self.plain.select_dtypes("category").items()
        ]
        dense = csr_array(np.hstack([scaled, numbers.isna(), *flags]).astype(float))
        return csr_array(hstack([dense, *self.words]))

    def decided(self, scores: Scores) -> tuple[float, np.ndarray]:
        """The validation score and the test predictions. Validation picks how far the classes'
        shares are divided out."""
        val, test = (scores(self.problem.rows(part)) for part in ("val", "test"))
        if self.problem.is_regression:
            return self.problem.score("val", val), test
        shares = self.targets[self.train].mean(0)
        options = [
            [self.classes[(rows / shares**power).argmax(1)] for rows in (val, test)]
            for power in _PRIOR_POWERS
        ]
        return max(((self.problem.score("val", v), t) for v, t in options), key=lambda o: o[0])

    def _out_of_fold(self, x: csr_array, fit: Callable[[csr_array, np.ndarray], Any]) -> np.ndarray:
        out = fit(x, self.train)(x).reshape(x.shape[0], -1)
        for seen, held in KFold(_FOLDS, shuffle=True, random_state=self.seed).split(self.train):
            out[self.train[held]] = fit(x, self.train[seen])(x[self.train[held]]).reshape(
                len(held), -1
            )
        return out

    def _target_means(self, x: csr_array, rows: np.ndarray) -> Callable[[csr_array], np.ndarray]:
        centred = self.targets[rows] - self.targets[rows].mean(0)
        means = x[rows].T @ centred / (x[rows].sum(axis=0)[:, None] + _SMOOTHING)
        return lambda some: some @ means / some.sum(axis=1).clip(min=1)[:, None]

    def _ridge(self, x: csr_array, rows: np.ndarray) -> Callable[[csr_array], np.ndarray]:
        return Ridge(3.0, solver="sparse_cg", tol=1e-3).fit(x[rows], self.targets[rows]).predict


def boosted_lightgbm(fed: Fed, threads: int) -> np.ndarray:
    x, count = fed.for_trees(), fed.targets.shape[1]
    settings: dict[str, Any] = {
        "learning_rate": _RATE,
        "verbosity": -1,
        "seed": fed.seed,
        "num_threads": threads,
    }
    settings["objective"] = ("regression", "binary", "multiclass")[min(count, 3) - 1]
    settings["num_class"] = count if count > 2 else 1
    train, val = (lightgbm.Dataset(x.iloc[rows], fed.y[rows]) for rows in (fed.train, fed.val))
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    booster = lightgbm.train(settings, train, _MOST_ROUNDS, [val], callbacks=[stop])

    def scores(rows: np.ndarray) -> np.ndarray:
        raw = np.asarray(booster.predict(x.iloc[rows], raw_score=True, num_threads=threads))
        return raw if count == 1 else softmax(raw if count > 2 else np.c_[0 * raw, raw], axis=1)

    return fed.decided(scores)[1]


def boosted_catboost(fed: Fed, threads: int) -> np.ndarray:
    """A link column of one value a row is also a category, which is CatBoost's strength."""
    import catboost

    single = [name for name, values in fed.links.items() if values.sum(axis=1).max() <= 1]
    x = pd.concat([fed.for_trees(), fed.problem.frame[single].astype("category")], axis=1)
    codes = {name: x[name].cat.codes for name in x.select_dtypes("category")}
    x, is_regression = x.assign(**codes), fed.problem.is_regression
    model = (catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier)(
        iterations=_MOST_ROUNDS,
        learning_rate=_RATE,
        early_stopping_rounds=_PATIENCE,
        cat_features=list(codes),
        random_seed=fed.seed,
        thread_count=threads,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(x.iloc[fed.train], fed.y[fed.train], eval_set=(x.iloc[fed.val], fed.y[fed.val]))
    predict = model.predict if is_regression else model.predict_proba
    return fed.decided(lambda rows: predict(x.iloc[rows]))[1]


def linear(fed: Fed, threads: int) -> np.ndarray:
    """Logistic or ridge regression, with the penalty that validation prefers."""
    x = fed.for_linear()

    def decided(penalty: float) -> tuple[float, np.ndarray]:
        is_regression = fed.problem.is_regression
        model = Ridge(penalty) if is_regression else LogisticRegression(C=1 / penalty, max_iter=300)
        model.fit(x[fed.train], fed.y[fed.train])
        predict = model.predict if is_regression else model.predict_proba
        return fed.decided(lambda rows: predict(x[rows]))

    return max(map(decided, _PENALTIES), key=lambda option: option[0])[1]


def constant(fed: Fed, threads: int) -> np.ndarray:
    """The mean, or the commonest class."""
    mean = fed.targets[fed.train].mean(0)
    answer = mean[0] if fed.problem.is_regression else fed.classes[mean.argmax()]
    return np.full(len(fed.problem.rows("test")), answer)


PEERS = {
    "LightGBM": boosted_lightgbm,
    "CatBoost": boosted_catboost,
    "linear": linear,
    "constant": constant,
}


def _values(cell: str) -> list[str]:
    return cell.split(";") if cell else []


def _typed(column: pd.Series) -> pd.Series:
    """Numbers, dates as days, and else categories."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    dates = pd.to_datetime(column, format="%Y-%m-%d", errors="coerce")
    if dates.notna().sum() == column.notna().sum():
        return (dates - dates.min()).dt.days.astype(float)
    return column.astype("category")
