"""The samplers and `auto` on a generated log of three million groups."""

import resource
from functools import partial

import numpy as np

from lfh_ext import Incidence, hyperlink
from lfh_ext.hyperlink.groups import Groups

from .common import SAMPLERS, Record, print_table
from .speed import NEGATIVES, gigabytes, seconds_of

GROUPS, NODES = 3_000_000, 1_000_000


def generated_log(count: int, num_nodes: int) -> Incidence:
    """Groups of 2 to 25, mostly from one neighbourhood each, with a twentieth of members hubs."""
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(count), np.minimum(1 + rng.geometric(0.45, count), 25))
    near = rng.integers(num_nodes, size=count)[owners] + rng.geometric(0.08, len(owners))
    hubs = (num_nodes * rng.random(len(owners)) ** 4).astype(int)
    nodes = np.where(rng.random(len(owners)) < 0.05, hubs, near % num_nodes)
    return Incidence(np.stack([nodes, owners]), num_nodes, count)


def measure() -> Record:
    inc, model = generated_log(GROUPS, NODES), hyperlink.predictor("auto")
    record = {
        f"{NEGATIVES:,} {name} negatives": seconds_of(
            partial(hyperlink.sample_negatives, inc, name, NEGATIVES)
        )
        for name in SAMPLERS
    }
    candidates = hyperlink.sample_negatives(inc, "motif", 100_000)
    queries = Groups.of(candidates)[:1000].incidence()
    record["fit, and score 100,000"] = seconds_of(
        lambda: model.fit(inc, np.arange(GROUPS)).score(candidates)
    )
    record["complete 1,000"] = seconds_of(partial(model.complete, queries))
    record["suggest"] = seconds_of(model.suggest)
    return {
        "seconds": record,
        "gigabytes": gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss),
    }


def show(results: dict[str, Record]) -> None:
    record = results["generated"]
    print_table([f"{GROUPS:,} groups", "seconds"], record["seconds"].items(), ".1f")
    if "gigabytes" in record:
        print(f"\npeak memory: {record['gigabytes']:.1f} GB")
