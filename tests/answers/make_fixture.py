"""Remakes the saved run that every later release must open: `python -m tests.answers.make_fixture`.

Once a release is out, its folder stays as it is, and a new format gets a folder of its own.
"""

import shutil
from pathlib import Path

from lfh_ext import _store
from lfh_ext.models import Architecture
from lfh_ext.training import LFHClassifier

from .conftest import COLUMNS, papers

if __name__ == "__main__":
    folder = Path(__file__).with_name("saved") / f"format-{_store.FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    model = LFHClassifier(**COLUMNS, architecture=Architecture(width=32, hops=2), epochs=20)
    model.fit(papers(60)).save(folder)
    papers(12, seed=1, prefix="n").drop(columns="area").to_csv(folder / "new.csv", index=False)
    model.answers(folder / "new.csv").to_csv(folder / "answers.csv", index=False)
