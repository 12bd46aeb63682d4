"""One run of one model, and the files that hold finished runs."""

import json
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from lfh_ext import Graph
from lfh_ext.models import Architecture
from lfh_ext.tasks.link.splits import supervision_edges
from lfh_ext.training import LinkSplit, Schedule, choose_split, split_links, train, train_links

from . import baselines

Record = dict[str, Any]

LFH = "LFH"
NETWORK = Architecture(hypergraph_layers=1, stages=())
"""The paper's experiments are of its own layer. `stages.py` measures what the default adds."""
DEFAULTS = asdict(NETWORK) | asdict(Schedule())
del DEFAULTS["stages"]


class Cell(NamedTuple):
    """
    Attributes:
        split: a share of the labels, or "paper" for its protocol for links.
        changes: LFH's settings where they are not the defaults, so equal settings make one cell.
    """

    dataset: str
    split: Any
    model: str = LFH
    changes: tuple[tuple[str, Any], ...] = ()
    seed: int = 0

    @classmethod
    def lfh(cls, dataset: str, split: str | float, **settings: Any) -> "Cell":
        changes = sorted(item for item in settings.items() if item[1] != DEFAULTS.get(item[0], ()))
        return cls(dataset, split, LFH, tuple(changes))

    @property
    def is_link(self) -> bool:
        return self.split == "paper"

    def __str__(self) -> str:
        changes = "".join(f" {name}={value}" for name, value in self.changes)
        return f"{self.dataset} {self.split} {self.model}{changes} seed={self.seed}"


def run(cell: Cell, graph: Graph, device: str) -> Record:
    started, cpu_started = time.perf_counter(), time.process_time()
    result = (_links if cell.is_link else _nodes)(cell, graph, device)
    seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return {
        **cell._asdict(),
        "changes": dict(cell.changes),
        **{
            name: value
            for name, value in result.items()
            if name not in ("history", "settings", "split")
        },
        **({"defaults": DEFAULTS} if cell.model == LFH else {}),
        "seconds": round(seconds[0], 2),
        "cpu_seconds": round(seconds[1], 2),
    }


def _nodes(cell: Cell, graph: Graph, device: str) -> Record:
    ratio, seed = cell.split, cell.seed
    if cell.model == LFH:
        return train(graph, *_settings(cell), train_ratio=ratio, seed=seed, device=device).metrics
    return baselines.classify(cell.model, graph, choose_split(graph, ratio, seed), seed, device)


def _links(cell: Cell, graph: Graph, device: str) -> Record:
    split, seed = split_links(graph, cell.split, cell.seed), cell.seed
    if cell.model == LFH:
        result = train_links(graph, *_settings(cell), split=split, seed=seed, device=device).metrics
    else:
        result = baselines.link(cell.model, split, seed, device)
    return result | {"pairs": _checksum(split, seed)}


def _checksum(split: LinkSplit, seed: int) -> int:
    """Of the pairs that are supervised and tested, which compared models must share."""
    parts = (supervision_edges(split, seed)[1], split.val, split.test)
    return zlib.crc32(b"".join(pairs.nodes.numpy().tobytes() for pairs in parts))


def _settings(cell: Cell) -> tuple[Architecture, Schedule]:
    shape = {k: v for k, v in cell.changes if k in Architecture.__dataclass_fields__}
    return replace(NETWORK, **shape), Schedule(**{k: v for k, v in cell.changes if k not in shape})


def append(path: Path, record: Record) -> None:
    """One write in append mode, so several processes may share the file."""
    with path.open("ab", buffering=0) as file:
        is_torn = file.tell() > 0 and not path.read_bytes().endswith(b"\n")
        file.write(b"\n" * is_torn + json.dumps(record).encode() + b"\n")


def read(paths: Iterable[Path]) -> dict[Cell, Record]:
    """Leaves out a line cut short by a kill, and runs of LFH whose defaults have since changed."""
    records: list[Record] = []
    for line in (line for path in paths for line in path.read_text().splitlines()):
        with suppress(json.JSONDecodeError):
            records.append(json.loads(line))
    return {
        Cell(r["dataset"], r["split"], r["model"], tuple(r["changes"].items()), r["seed"]): r
        for r in records
        if all(DEFAULTS.get(name, value) == value for name, value in r.get("defaults", {}).items())
    }
