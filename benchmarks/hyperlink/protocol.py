"""Every predictor under `evaluate`'s defaults and three samplers, and `auto`'s suggestions."""

from copy import copy
from pathlib import Path
from statistics import geometric_mean, mean
from typing import ClassVar

import numpy as np

from lfh_ext import hyperlink
from lfh_ext.hyperlink.evaluation import MEASURES
from lfh_ext.hyperlink.predictors import Auto

from .common import SAMPLERS, Cases, Record, for_each_dataset, print_table, read
from .triangles import open_triangles

SUGGESTIONS, CALIBRATED = 100, 2500


class _Auto(Auto):
    """Keeps a copy of each fit, so that `suggest` need not train what `evaluate` has trained."""

    fits: ClassVar[list[Auto]] = []

    def learn(self) -> None:
        self.fits.append(copy(self))


def cases(data: Path) -> Cases:
    return for_each_dataset(_measure, data)


def _measure(data: Path, name: str) -> Record:
    log = read(data, name)
    models = {label: cls() for label, cls in (hyperlink.PREDICTORS | {"auto": _Auto}).items()}
    split = hyperlink.split(log.incidence, log.times)
    record = hyperlink.evaluate(split, models, SAMPLERS).as_dict()
    later = set(map(frozenset, split.held_out.to_groups()))
    groups, chances = _Auto.fits[0].suggest(CALIBRATED, min_size=3)
    _Auto.fits.clear()
    occurs = [frozenset(group) in later for group in groups.to_groups()]
    record["calibration"] = {"occur": sum(occurs), "the sum of their chances": chances.sum().item()}
    record["suggest"] = {
        "auto": sum(occurs[:SUGGESTIONS]),
        "the sum of auto's chances": chances[:SUGGESTIONS].sum().item(),
        "open triangles": sum(
            frozenset(g) in later for g in open_triangles(split.past, SUGGESTIONS)
        ),
    }
    return record


def show(results: dict[str, Record]) -> None:
    records = results.values()

    def table(title: str, rows: dict[str, list[float]], form: str = ".3f") -> None:
        lines = [[label, *values, float(mean(values))] for label, values in rows.items()]
        print_table([title, *results, "mean"], lines, form)

    for measure, title in MEASURES.items():
        shown = {name: r for name, r in results.items() if measure in r["baselines"]}
        rows = {
            name: [r["predictors"][name][measure]["value"] for r in shown.values()]
            for name in hyperlink.PREDICTORS
        }
        rows["best simple peer"] = [
            r["baselines"][measure]["estimate"]["value"] for r in shown.values()
        ]
        rows["chance"] = [r["baselines"][measure]["chance"] for r in shown.values()]
        ratios = np.divide(rows["auto"], rows["best simple peer"])
        lines = [[label, *values, mean(values)] for label, values in rows.items()]
        print_table(
            [title, *shown, "mean"], [*lines, ["auto over the peer", *ratios, mean(ratios)]]
        )
        print(f"\ngeometric mean of the ratios: {geometric_mean(ratios):.2f}")

    def mean_auc(name: str, field: str, sampler: str) -> float:
        found = (record["predictors"][name][field][sampler] for record in records)
        return mean(estimate["value"] for estimate in found if estimate)

    aucs = [
        [
            name,
            *(
                f"{mean_auc(name, 'auc', s):.2f} ({mean_auc(name, 'shuffled_auc', s):.2f})"
                for s in SAMPLERS
            ),
        ]
        for name in hyperlink.PREDICTORS
    ]
    print_table(["mean AUC (shuffled)", *SAMPLERS], aucs)
    for part, count in (("suggest", SUGGESTIONS), ("calibration", CALIBRATED)):
        rows = {k: [r[part][k] for r in records] for k in next(iter(records))[part]}
        table(f"of {count} suggestions", rows, ".1f")
    table("positives", {"share left out": [r["protocol"]["share_left_out"] for r in records]})
