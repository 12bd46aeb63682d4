"""The tables, with all their labels or with a few."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, r2_score

_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Problem:
    """A table with a column `split`, and the parts that its other columns play."""

    frame: pd.DataFrame
    task: str
    id: str
    label: str
    link: list[str]
    text: list[str]

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def rows(self, part: str) -> np.ndarray:
        return np.flatnonzero(self.frame["split"] == part)

    def score(self, part: str, predictions: np.ndarray) -> float:
        """R2 or macro-F1, from predictions for the part's rows."""
        truth = self.frame[self.label].to_numpy()[self.rows(part)]
        if self.is_regression:
            return float(r2_score(truth, predictions))
        return float(f1_score(truth, predictions, average="macro"))

    def with_labels(self, count: int, seed: int) -> "Problem":
        """Only `count` random rows keep a label besides the test rows, and a fifth validate."""
        frame, known = self.frame.copy(), np.r_[self.rows("train"), self.rows("val")]
        known, val = np.random.default_rng(seed).permutation(known), int(count * _VALIDATION_SHARE)
        frame.loc[known[:val], "split"], frame.loc[known[val:count], "split"] = "val", "train"
        frame[self.label] = frame[self.label].mask(frame.index.isin(known[count:]))
        frame.loc[known[count:], "split"] = None
        return replace(self, frame=frame)

    def repeated(self, times: int) -> "Problem":
        """For timing alone: copies of the rows, whose ids and link values are each copy's own."""

        def copy(number: int) -> pd.DataFrame:
            own = {
                c: self.frame[c].str.replace(r"(;|$)", rf"~{number}\1", regex=True) for c in rare
            }
            return self.frame.assign(**own, **{self.id: self.frame[self.id] + f"~{number}"})

        rare = [
            column
            for column in self.link
            if self.frame[column].str.split(";").explode().nunique() > 500
        ]
        return replace(self, frame=pd.concat(map(copy, range(times)), ignore_index=True))


def read_problems(folder: Path) -> dict[str, Problem]:
    """`options.json` names each table's task and columns, and NAME.csv.gz holds it."""
    problems = {}
    for name, roles in json.loads((folder / "options.json").read_text()).items():
        texts = [roles["id"], *roles["link"], *[roles["label"]] * (roles["task"] == "node")]
        frame = pd.read_csv(folder / f"{name}.csv.gz", dtype=dict.fromkeys(texts, str))
        problems[name] = Problem(frame, **roles)
    return problems
