"""The samplers against plain Python, and each predictor, on one thread."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import numpy as np
import torch

from lfh_ext import hyperlink
from lfh_ext.hyperlink.groups import Groups
from lfh_ext.hyperlink.negatives import available_negatives

from . import plain_samplers
from .common import SAMPLERS, Cases, Record, print_table, read

NEGATIVES, QUERIES = 20_000, 1000
SAMPLED = ("high school", "short DBLP", "NDC", "primary school", "short Geology", "tags")
"""The samplers were tuned on the last three, and on NDC's sized negatives."""
_log = cache(read)


def cases(data: Path) -> Cases:
    torch.set_num_threads(1)
    return {
        **{f"{n}, {m}": partial(_sampler, data, n, m) for n in SAMPLED for m in SAMPLERS},
        **{name: partial(_predictor, data, name) for name in hyperlink.PREDICTORS},
    }


def seconds_of(work: Callable[[], Any], repeats: int = 1) -> float:
    """CPU seconds, the median of several runs."""
    laps = []
    for _ in range(repeats):
        start = process_time()
        work()
        laps.append(process_time() - start)
    return median(laps)


def _sampler(data: Path, name: str, method: str) -> Record:
    """Sizes are a list, from the distinct groups of three or more. Both include their setup."""
    groups = Groups.of(_log(data, name).incidence).distinct()
    sizes = np.random.default_rng(0).choice(groups.sizes[groups.sizes >= 3], NEGATIVES)
    inc = groups.incidence()
    # Plain Python never gives up, so both get only sizes of which there are plenty.
    plenty = available_negatives(inc, method, sizes=np.tile(sizes, 2))
    found = np.bincount(Groups.of(plenty).sizes, minlength=sizes.max() + 1)
    sizes = sizes[(found == 2 * np.bincount(sizes))[sizes]].tolist()
    plain = partial(plain_samplers.sample, inc.to_groups(), inc.num_nodes, method, sizes)
    ours = partial(hyperlink.sample_negatives, inc, method, sizes=sizes)
    return {"count": len(sizes), "python": seconds_of(plain, 3), "ours": seconds_of(ours, 15)}


@cache
def _split(data: Path) -> hyperlink.Split:
    return hyperlink.split(_log(data, "tags").incidence, _log(data, "tags").times)


def _predictor(data: Path, name: str) -> Record:
    split, model, rng = _split(data), hyperlink.predictor(name), np.random.default_rng(0)
    test = Groups.of(split.test)
    queries, one = test.sample(QUERIES, rng).hide_one(rng)[0], test[:1].incidence()

    def prepare() -> None:
        model.fit(split.past, split.times).score(one)
        model.complete(one)

    return {
        "fit": seconds_of(prepare),
        "score": seconds_of(partial(model.score, split.test)),
        "complete": seconds_of(partial(model.complete, queries.incidence())),
        "suggest": seconds_of(model.suggest),
    }


def gigabytes(peak: int) -> float:
    """From `ru_maxrss`."""
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def show(results: dict[str, Record]) -> None:
    def cell(record: Record) -> str:
        if not (count := record["count"]):
            return "too few exist"
        fewer = f", of {count:,}" if count < NEGATIVES else ""
        return f"{1e3 * record['ours']:.1f} ({record['python'] / record['ours']:.0f}x){fewer}"

    rows = [[name, *(cell(results[f"{name}, {m}"]) for m in SAMPLERS)] for name in SAMPLED]
    print_table(["negatives, ms (against plain Python)", *SAMPLERS], rows)
    rows = [[name, *results[name].values()] for name in hyperlink.PREDICTORS]
    print_table(
        ["seconds on tags", "fit", "score the test groups", f"complete {QUERIES:,}", "suggest"],
        rows,
        ".2f",
    )
