"""LFH on real tables, beside LightGBM, CatBoost, a linear model and a constant.

DATA holds NAME.csv.gz files with a column `split`, and options.json with each one's task, id,
label, link and text columns. Results are kept in OUT, so a stopped run goes on where it was.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from accuracy.cells import append
from real_tables.peers import PEERS, Fed
from real_tables.problems import Problem, read_problems
from threadpoolctl import threadpool_limits

from lfh_ext.training import LFHClassifier, LFHRegressor

OURS, TREES = "LFH", ["LightGBM", "CatBoost"]


def measure(problem: Problem, method: str, seed: int) -> dict[str, Any]:
    """The CPU time is from a DataFrame to the test rows' predictions."""
    started, facts = time.process_time(), {}
    if method == OURS:
        estimator = LFHRegressor if problem.is_regression else LFHClassifier
        roles: Any = {name: getattr(problem, name) for name in ("id", "label", "link", "text")}
        metrics = estimator(**roles, seed=seed).fit(problem.frame).metrics_
        score = metrics["test"]["r2" if problem.is_regression else "macro_f1"]
        facts["stages"] = {one["name"]: one["weight"] for one in metrics["stages"] if one["weight"]}
        facts["coverage"] = metrics["test"].get("coverage")
    else:
        score = problem.score("test", PEERS[method](Fed(problem, seed), threads=1))
    return {"score": score, "cpu_seconds": time.process_time() - started, **facts}


def show(records: pd.DataFrame) -> None:
    for (labels, copies), own in records.groupby(["labels", "copies"]):
        scores, seconds = (
            own.pivot_table(column, "table", "method", aggregate)
            for column, aggregate in (("score", "mean"), ("cpu_seconds", "median"))
        )
        print(f"\n{labels or 'All'} labels, {copies} times the rows. CPU seconds:")
        print(seconds.round(1).to_string())
        rivals = scores.filter(TREES + ["linear"] * bool(labels))
        if copies > 1 or OURS not in scores or rivals.empty:
            continue
        scores["lead"] = 100 * (scores[OURS] - rivals.max(axis=1))
        scores["coverage"] = own.groupby("table")["coverage"].mean()
        print(f"Macro-F1 or R2, and the lead in points over the best of {', '.join(rivals)}:")
        print(scores.round(3).to_string())
        lead = scores["lead"][scores["coverage"].isna()].mean()
        slower = np.exp(np.log(seconds[OURS] / seconds[TREES[0]]).mean())
        print(f"Mean lead in macro-F1 {lead:+.2f}; {slower:.1f} times {TREES[0]}'s CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/real-tables.jsonl"))
    parser.add_argument("--tables", nargs="+", help="by default all")
    parser.add_argument("--methods", nargs="+", default=[OURS, *PEERS], choices=[OURS, *PEERS])
    parser.add_argument("--labels", nargs="+", type=int, default=[0, 200], help="0 is all")
    parser.add_argument("--copies", type=int, default=1, help="time this many times the rows")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    problems = read_problems(args.data)
    records = list(map(json.loads, args.out.read_text().splitlines())) if args.out.exists() else []
    cells = product(args.labels, range(args.seeds), args.tables or problems, args.methods)
    warm = set()
    for labels, seed, table, method in cells:
        key = {"table": table, "labels": labels, "copies": args.copies, "method": method}
        if any(record.items() >= (key | {"seed": seed}).items() for record in records):
            continue
        if method not in warm:  # Imports are no part of a fit.
            measure(problems[table].with_labels(200, 0), method, 0)
            warm.add(method)
        problem = problems[table].with_labels(labels, seed) if labels else problems[table]
        problem = problem.repeated(args.copies) if args.copies > 1 else problem
        records.append(key | {"seed": seed} | measure(problem, method, seed))
        append(args.out, records[-1])
    show(pd.DataFrame(records))


if __name__ == "__main__":
    main()
