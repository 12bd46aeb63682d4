"""docs/extending.md's recipe for a task, followed from outside the package."""

import numpy as np
import pytest

from examples.own_task import Regression, Regressor
from lfh_ext.data import generate_graph
from lfh_ext.tasks import base
from lfh_ext.training import RunFolder, Schedule, load, run_task


def test_it_learns_and_is_saved_with_a_report_and_found_again_by_name(tmp_path, monkeypatch):
    graph, schedule = generate_graph(), Schedule(epochs=40, prior=1.0)
    task = Regression(graph.labels[: graph.counts[0]] - 1.0)
    run = run_task(task, graph, schedule=schedule, checkpoints=RunFolder(tmp_path), save=True)
    assert run.metrics["test"]["r2"] > 0.3
    assert "<th>R2</th>" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "predictions.csv").read_text().startswith("id,prediction\n")
    loaded = load(tmp_path)
    assert type(loaded) is Regressor
    assert np.allclose(
        loaded.answers()["prediction"], run.trained.answers()["prediction"], atol=1e-5
    )
    monkeypatch.delitem(base._DEFINED, "own_regression")
    with pytest.raises(ValueError, match="there is no task 'own_regression'"):
        load(tmp_path)
