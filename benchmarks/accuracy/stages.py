"""Each stage on and off, as paired differences on the same splits and the same trained network."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from typing import Any
from unittest.mock import patch

import torch

from lfh_ext import Graph
from lfh_ext.graph import NodeSplit
from lfh_ext.models import Architecture
from lfh_ext.stages import STAGES
from lfh_ext.tasks.node.decision import f1_scores
from lfh_ext.tasks.node.finishing import finish
from lfh_ext.training import choose_split, train

from . import baselines
from .cells import Record
from .grid import DATASETS
from .tables import table

DESIGN = ("dblp", "imdb", "aminer", "cora_coauthorship", "house")
HELD_OUT = ("acm", "cora_cocitation", "pubmed_cocitation", "ntu2012", "news20")
LABELS = {"5 a class": 5, "20 a class": 20, "10%": 0.1, "50%": 0.5}
PUBLISHED = {"cora_cocitation": 81.6, "cora_coauthorship": 86.0, "house": 74.5, "ntu2012": 91.7}
"""The best published accuracy that we found, at 50 / 25 / 25."""

_LEARNED = [name for name, stage in STAGES.items() if stage.learns_hyperedges]
_TRIED = [name for name in STAGES if name != "counting"]  # It needs more labels than these have.
_PARTS = {name: [name] for name in _TRIED} | {"learned hyperedges": _LEARNED}
_WITHOUT_LINKS = ("own macro_f1", "all macro_f1", "all micro_f1", "all confidence")
_READ_NO_ANSWER = ("propagation", "diffusion", "carrying")


def split_of(graph: Graph, labels: float, seed: int) -> NodeSplit:
    """A share of the labels with a tenth for validation; or so many of each class, and as many
    again for validation, but of a small class a third each."""
    if labels < 1:
        return choose_split(graph, labels, seed)
    assert graph.labels is not None
    nodes = torch.randperm(graph.num_nodes, generator=torch.Generator().manual_seed(seed))
    parts = []
    for label in graph.labels[graph.is_labelled].unique():
        own = nodes[graph.labels[nodes] == label]
        count = max(1, min(int(labels), len(own) // 3))
        parts.append(own.tensor_split([count, 2 * count]))
    return NodeSplit(*(torch.cat(part).sort().values for part in zip(*parts, strict=True)))


def measure(graph: Graph, labels: str, seed: int) -> Record:
    """Test scores of the default, and of its network with other sets of stages."""
    assert graph.labels is not None
    if labels == "no links":
        return without_links(graph, seed)
    metric = "micro_f1" if labels == "published" else "macro_f1"
    if labels in LABELS:
        split = split_of(graph, LABELS[labels], seed)
    else:
        split = (
            choose_split(graph, 0.5, seed, 0.25) if labels == "published" else choose_split(graph)
        )
    assert graph.labels is not None
    truth, graph = graph.labels.long(), replace(graph, split=split)
    classes = truth[torch.cat(split[:2])].unique()

    def score(names: Sequence[str]) -> float:
        val_labels = torch.searchsorted(classes, truth[split.val])
        trained = finish(run.trained, names, split.val, val_labels, seed)[0]
        chosen = classes[trained.decision(trained.logits(split.test))[0]]
        return f1_scores(truth[split.test], chosen)[metric]

    def whole(model: Any) -> float:
        return train(graph, Architecture(model), seed=seed).metrics["test"][metric]

    with _each_fitted_once():
        run = train(graph, seed=seed)
        scores = {"all": run.metrics["test"][metric]}
        scores["fusion"] = whole("fusion") if run.trained.model.layers else score([])
        for part, names in _PARTS.items() if labels in LABELS else ():
            scores[f"only {part}"] = score(names)
            scores[f"without {part}"] = score([name for name in STAGES if name not in names])
    scores["plain"] = baselines.classify("label propagation", graph, split)["test"][metric]
    if seed == 0 and labels in LABELS:
        scores["only attention"] = whole("attention")
    weights = {trial["name"]: trial["weight"] for trial in run.metrics["stages"]}
    return {"scores": scores, "weights": weights | {"attention": len(run.trained.model.layers)}}


def without_links(graph: Graph, seed: int) -> Record:
    """Of 30% of the test nodes, whose links are cut after training."""
    assert graph.labels is not None
    test = choose_split(graph).test
    cut = test[torch.rand(len(test), generator=torch.Generator().manual_seed(seed)) < 0.3]
    kept, scores = ~torch.isin(graph.edge_index, cut).any(0), dict[str, Any]()
    bare = graph.with_edges(kept)
    for name, model in (("all", Architecture()), ("own", Architecture("fusion", "none"))):
        trained = train(graph, model, seed=seed).trained.on(bare)
        chosen, confidence = trained.decision(trained.logits(cut))
        found = f1_scores(graph.labels[cut].long(), chosen) | {
            "confidence": float(confidence.mean())
        }
        scores |= {f"{name} {metric}": value for metric, value in found.items()}
    return {"scores": scores}


@contextmanager
def _each_fitted_once() -> Iterator[None]:
    """For the stages whose fit does not read the answer before them."""
    fitted: dict[str, list] = {}
    with ExitStack() as stack:
        for stage in (STAGES[name] for name in _READ_NO_ANSWER):

            def once(*given: Any, name: str = stage.name, fit: Any = stage.fit) -> list:
                return fitted[name] if name in fitted else fitted.setdefault(name, [*fit(*given)])

            stack.enter_context(patch.object(stage, "fit", once))
        yield


def jobs(splits: int) -> Iterator[tuple[str, str, int]]:
    """Datasets, amounts of labels and seeds. "published" is the field's protocol."""
    yield from product(PUBLISHED, ["published"], range(10))
    yield from product((*DATASETS, "aminer"), ["stored"], range(3))
    yield from product(DATASETS, ["no links"], range(3))
    for seed, labels, name in product(range(splits), LABELS, (*DESIGN, *HELD_OUT)):
        yield name, labels, seed


def read(path: Path) -> dict[tuple[str, str, int], Record]:
    records = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return {(r["dataset"], r["labels"], r["seed"]): r for r in records}


def markdown(records: dict[tuple[str, str, int], Record]) -> str:
    def points(name: str, labels: str, model: str, other: str = "") -> list[float]:
        found = (r["scores"] for key, r in records.items() if key[:2] == (name, labels))
        return [100 * (s[model] - s.get(other, 0)) for s in found if model in s]

    def over_rows(names: Sequence[str], model: str, other: str) -> str:
        rows = [points(name, labels, model, other) for name in names for labels in LABELS]
        return _with_error([mean(row) for row in rows if row])

    def level(name: str, labels: str, model: str) -> str:
        return f"{mean(found):.1f}" if (found := points(name, labels, model)) else "not run"

    def row(name: str, labels: str, *more: str) -> list[str]:
        levels = (level(name, labels, model) for model in ("plain", "fusion", "all"))
        gains = (_with_error(points(name, labels, m, "fusion")) for m in ("all", *more))
        return [name, labels, *levels, *gains]

    halves, every = {"design": DESIGN, "held out": HELD_OUT}, (*DESIGN, *HELD_OUT)
    summary = [["all stages", *(over_rows(n, "all", "fusion") for n in (DESIGN, HELD_OUT, every))]]
    for part in (*_PARTS, "attention"):
        alone = (over_rows(n, f"only {part}", "fusion") for n in (DESIGN, HELD_OUT, every))
        last = (over_rows(n, "all", f"without {part}") for n in halves.values() if part in _PARTS)
        summary.append([part, *alone, *last])
    summary = [[*line, "", ""][:6] for line in summary]
    head = ["", "labels", "label propagation", "fusion", "LFH", "gain"]
    columns = [f"only {part}" for part in _TRIED]
    sections = [
        table(
            "Points of macro-F1",
            ["", *halves, "both", *(f"added last: {h}" for h in halves)],
            summary,
        ),
        *(
            table(half, [*head, *_TRIED], (row(*key, *columns) for key in product(names, LABELS)))
            for half, names in halves.items()
        ),
        table("Stored splits", head, (row(n, "stored") for n in (*DATASETS, "aminer"))),
        table(
            "Nodes without links",
            ["", "own features alone", "LFH", "its accuracy", "its confidence"],
            ([n, *(level(n, "no links", score) for score in _WITHOUT_LINKS)] for n in DATASETS),
        ),
        table(
            "Accuracy at 50 / 25 / 25",
            [*head, "best published"],
            ([*row(name, "published"), best] for name, best in PUBLISHED.items()),
        ),
    ]
    return "\n\n".join(sections)


def _with_error(values: Sequence[float]) -> str:
    if values and not any(values):
        return "off"
    if len(values) < 2:
        return f"{values[0]:+.1f}" if values else "not run"
    return f"{mean(values):+.1f} ± {stdev(values) / len(values) ** 0.5:.1f}"
