"""How quickly a loaded model answers new rows, and how well.

    python benchmarks/new_rows.py latency TABLES --models FOLDER
    python benchmarks/new_rows.py accuracy TABLES

TABLES is a folder as `real_tables.py` takes it. The new rows are each table's test rows.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from typing import Any
from unittest.mock import patch

import pandas as pd
from real_tables.problems import Problem, read_problems

from lfh_ext.stages import blending, sequence
from lfh_ext.training import LFHClassifier, LFHRegressor

SINGLE_ROWS, BATCH = 100, 20_000


def estimator(problem: Problem, seed: int = 0) -> Any:
    roles = {name: getattr(problem, name) for name in ("id", "label", "link", "text")}
    return (LFHRegressor if problem.is_regression else LFHClassifier)(**roles, seed=seed)


def parted(problem: Problem) -> tuple[Problem, pd.DataFrame]:
    """The problem without its test rows, and those without their labels."""
    frame, is_test = problem.frame, problem.frame["split"] == "test"
    new = frame[is_test].drop(columns=[problem.label, "split"])
    return replace(problem, frame=frame[~is_test]), new


def milliseconds(call: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    call(*args)
    return 1000 * (time.perf_counter() - start)


def in_the_whole_graph(model: Any, rows: pd.DataFrame) -> None:
    """For comparison: the rows are put into the graph, which is encoded again."""
    trained = model.trained_
    graph, nodes = trained.table.extend(trained.graph, rows)
    trained.on(graph).predict(nodes)


def fitted(problem: Problem, every_stage: bool) -> Any:
    """With `every_stage`, each one that is tried is kept, whatever validation says."""
    with ExitStack() as patches:
        if every_stage:
            patches.enter_context(patch.object(blending, "_COST_OF_A_CHANGE", 1e9))
            patches.enter_context(patch.object(sequence, "usual_weight", return_value=0.5))
        return estimator(problem).fit(problem.frame)


def latency(name: str, problem: Problem, copies: int, models: Path, every_stage: bool) -> None:
    """With more `copies` of the training rows, the new rows link to the first copy's values."""
    known = parted(problem.repeated(copies))[0]
    folder = models / f"{name}-{copies}{'-every-stage' * every_stage}"
    if not folder.exists():
        fitted(known, every_stage).save(folder)
    model, new = estimator(problem).load(folder), parted(problem.repeated(1))[1]
    first, *later = (milliseconds(model.predict, new[n : n + 1]) for n in range(1 + SINGLE_ROWS))
    batch = new.sample(BATCH, replace=True, random_state=0)
    batch[problem.id] = [f"new {number}" for number in range(BATCH)]
    one, many = (
        median(milliseconds(in_the_whole_graph, model, rows) for _ in range(3))
        for rows in (new[:1], batch)
    )
    together = median(milliseconds(model.predict, batch) for _ in range(3))
    kept = [step.stage.name for stages in model.trained_.stages.values() for step in stages.kept]
    print(
        f"| {name} | {len(known.frame):,} | {first:,.0f} | {median(later):.1f} | {max(later):.1f} "
        f"| {one:,.0f} | {together:,.0f} | {many:,.0f} | {', '.join(kept)} |"
    )


def accuracy(name: str, problem: Problem, seeds: int) -> None:
    (known, new), frame = parted(problem), problem.frame.copy()
    frame.loc[new.index, [problem.label, "split"]] = None
    scores = [
        mean(
            problem.score("test", estimator(problem, seed).fit(table).predict(new))
            for seed in range(seeds)
        )
        for table in (known.frame, frame)
    ]
    print(f"| {name} | {scores[0]:.3f} | {scores[1]:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["latency", "accuracy"])
    parser.add_argument("tables", type=Path)
    parser.add_argument("--names", nargs="+", default=["netflix", "games", "vispubs"])
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 10], help="of the rows")
    parser.add_argument("--models", type=Path, default=Path("runs/new_rows"), help="kept here")
    parser.add_argument("--every-stage", action="store_true", help="the slowest case")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    problems = read_problems(options.tables)
    warnings.filterwarnings("ignore", ".*unknown to the model")
    if options.measure == "accuracy":
        print("| table | sent after training | in the table, without labels |")
        for name in options.names:
            accuracy(name, problems[name], options.seeds)
        return
    print("| table | rows | first ms | median | slowest | whole | batch | whole | stages |")
    for name in options.names:
        for copies in options.copies:
            latency(name, problems[name], copies, options.models, options.every_stage)


if __name__ == "__main__":
    main()
