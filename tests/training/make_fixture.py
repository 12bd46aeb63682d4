"""Makes the saved models that later releases must open: `python -m tests.training.make_fixture`

A folder that exists stays as it is, and a new format gets a folder of its own.
"""

from pathlib import Path

from lfh_ext._io import store
from lfh_ext.models import Architecture
from lfh_ext.training import LFHClassifier, LFHLinker, LFHRegressor

from .conftest import COLUMNS, papers


def save_with_answers(folder, model, y=None):
    model.fit(papers(90), y).save(folder)
    papers(12, seed=1, prefix="n").drop(columns="area").to_csv(folder / "new.csv", index=False)
    model.answers(folder / "new.csv").to_csv(folder / "answers.csv", index=False)


if __name__ == "__main__":
    folder = Path(__file__).with_name("saved") / f"format-{store.FORMAT}"
    small = {"architecture": Architecture(width=32, hops=2), "epochs": 20}
    if not folder.exists():
        save_with_answers(folder, LFHClassifier(**COLUMNS, **small))
    if not (folder / "links").exists():
        columns = {name: value for name, value in COLUMNS.items() if name != "label"}
        save_with_answers(folder / "links", LFHLinker(**columns, ignore=["area"], **small))
    if not (folder / "regression").exists():
        lengths = papers(90).area.str.len() + 0.5
        save_with_answers(folder / "regression", LFHRegressor(**COLUMNS, **small), lengths)
