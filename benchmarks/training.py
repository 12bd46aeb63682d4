"""Trains with the default settings on each graph given, and reports scores and time over seeds."""

import argparse
import json
import time
from itertools import pairwise, product
from pathlib import Path
from statistics import mean, median, pstdev

import torch
from harness import report

from lfh_ext.data import read_npz
from lfh_ext.graph import Graph
from lfh_ext.models import Architecture
from lfh_ext.training import train


def measure(graph: Graph, architecture: Architecture, seed: int, device: str) -> dict[str, float]:
    ends: list[float] = []  # Each epoch ends by waiting for the device.
    run = train(
        graph,
        architecture,
        seed=seed,
        device=device,
        on_epoch=lambda _: ends.append(time.perf_counter()),
    )
    epochs = [1e3 * (end - start) for start, end in pairwise(ends)]
    return {
        "test_macro_f1": run.metrics["test"]["macro_f1"],
        "val_macro_f1": run.metrics["val"]["macro_f1"],
        "seconds": run.metrics["seconds"],
        "median_epoch_ms": median(epochs),
        "mean_epoch_ms": mean(epochs),
        **(run.metrics["hypergraph"] or {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", nargs="+", choices=("lfh", "fusion"), default=["lfh", "fusion"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write every measurement here")
    args = parser.parse_args()
    records = []
    for path, model in product(args.graphs, args.models):
        graph = read_npz(path)
        runs = [
            measure(graph, Architecture(model), seed, args.device) for seed in range(args.seeds)
        ]
        records.append({"graph": path.stem, "model": model, "seeds": runs})
        print(f"{path.stem}, {model}")
        for name in runs[0]:
            values = [run[name] for run in runs]
            print(
                f"  {name:24}{mean(values):9.3f} +- {pstdev(values):.3f}, lowest {min(values):.3f}",
                flush=True,
            )
    if args.json:
        result = {"environment": report.environment(torch.device(args.device)), "records": records}
        args.json.write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
