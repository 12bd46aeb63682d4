"""Time, peak memory and F1 on generated graphs of growing size, beside PyG's GraphSAGE; and the
negative samplers and `auto` on a log of three million groups. Each run has a fresh process."""

import argparse
import json
import resource
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from harness import report
from hyperlinks import scale as groups
from hyperlinks.common import print_table
from training import in_fresh_process

from lfh_ext import Graph
from lfh_ext.data import generate_graph
from lfh_ext.models import Architecture
from lfh_ext.training import Progress, RunFolder, choose_split, memory, train
from lfh_ext.training.decision import f1_scores

Record = dict[str, Any]

PHASES = ("encoding", "training", "prediction", "saving")
PARTS = ("lfh", "sage", "groups")


def graph_of(nodes: int) -> Graph:
    """Half are papers, with words and one of 8 labels; 1% are venues, and the rest authors."""
    counts = (nodes // 2, nodes // 2 - nodes // 100, nodes // 100)
    return generate_graph(counts, classes=8, words=2000, edges=10 * nodes)


def lfh(nodes: int) -> Record:
    """What `lfh train` does once it has read the graph, with its defaults."""
    graph, marks = graph_of(nodes), list[float]()
    progress = Progress(on_phase=lambda name: marks.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as scratch:
        folder, started = RunFolder(scratch), time.perf_counter()
        run = train(graph, checkpoints=folder, progress=progress)
        marks.append(time.perf_counter())
        folder.save(run)
        marks.append(time.perf_counter())
    seeds = len(run.split.train) + len(run.split.val)
    return {
        "seconds": marks[-1] - started,
        "phases": {name: b - a for name, (a, b) in zip(PHASES, pairwise(marks), strict=True)},
        "gigabytes": _peak_gigabytes(),
        "macro_f1": run.metrics["test"]["macro_f1"],
        "edges": graph.edge_index.shape[1],
        "epochs": run.metrics["epochs"],
        "batch_size": run.metrics["settings"]["batch_size"],
        "estimated_bytes": memory.estimate(graph, graph.counts[0], seeds, Architecture())._asdict(),
    }


def sage(nodes: int) -> Record:
    from baselines.sampled_sage import predict

    graph = graph_of(nodes)
    assert graph.labels is not None
    started, split = time.perf_counter(), choose_split(graph)
    scores = f1_scores(graph.labels[split.test], predict(graph, split)[split.test])
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "gigabytes": _peak_gigabytes(), "macro_f1": scores["macro_f1"]}


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def show(results: Record) -> None:
    for part, phases in (("lfh", PHASES), ("sage", ())):
        rows = [
            [
                f"{int(nodes):,}",
                *(
                    f"{seconds:.1f}"
                    for seconds in (run["seconds"], *run.get("phases", {}).values())
                ),
                f"{run['gigabytes']:.2f}",
                run["macro_f1"],
            ]
            for nodes, run in results.get(part, {}).items()
        ]
        if rows:
            print_table([f"{part}: nodes", "seconds", *phases, "GB", "test macro-F1"], rows)
    if "groups" in results:
        groups.show(results["groups"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--json", type=Path, help="add every measurement to this file")
    args = parser.parse_args()
    results = json.loads(args.json.read_text()) if args.json and args.json.exists() else {}
    results["environment"] = report.environment(torch.device("cpu"))
    for part in args.parts:
        if part == "groups":
            runs = {name: (measure,) for name, measure in groups.cases(Path()).items()}
        else:
            runs = {str(n): (lfh if part == "lfh" else sage, n) for n in args.nodes}  # type: ignore[misc]
        for name, run in runs.items():
            results.setdefault(part, {})[name] = record = in_fresh_process(*run)
            print(part, name, json.dumps(record), flush=True)
            if args.json:
                args.json.write_text(json.dumps(results, indent=1) + "\n")
    show(results)


if __name__ == "__main__":
    main()
