import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lfh_ext.training import LFHClassifier, RunFolder

AREAS = np.array(["007", "NA", "1e5"], object)
COLUMNS = {"id": "paper", "label": "area", "link": ["authors", "cites:paper"], "text": "title"}
NA_IS_A_CLASS = ["--na-label", "class"]
FLAGS = ["--id", "paper", "--label", "area", "--link", "authors", "--link", "cites:paper"]
FLAGS += ["--text", "title", *NA_IS_A_CLASS, "--epochs", "8"]


def papers(count=150, seed=0, prefix="p", agreement=0.7):
    """Authors tell more of a paper's area than its title does. Citations name the first papers."""
    random = np.random.default_rng(seed)
    area = np.arange(count) % 3

    def listed(start, choices, size, share, mark):
        kind = np.where(random.random((size, count)) < share, area, random.integers(3, size=count))
        drawn = 3 * random.integers(choices, size=(size, count)) + kind
        return [mark.join(f"{start}{n}" for n in row) for row in drawn.T]

    return pd.DataFrame(
        {
            "paper": [f"{prefix}{n}" for n in range(count)],
            "area": AREAS[area],
            "authors": listed("a", 8, 3, agreement, ";"),
            "cites": listed("p", 20, 1, agreement, ";"),
            "title": listed("w", 10, 4, agreement / 3, " "),
            "pages": random.normal(10, 2, count).round(2),
        }
    )


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """An estimator, with its run's folder and its table, of which every tenth row is blank."""
    folder, table = tmp_path_factory.mktemp("fitted"), papers()
    table.loc[::10, "area"] = None
    table.to_csv(folder / "papers.csv", index=False)
    model = LFHClassifier(**COLUMNS, epochs=15).fit(
        table, out=RunFolder(folder / "run", hyperedges=True)
    )
    return model, folder / "run", folder / "papers.csv"
