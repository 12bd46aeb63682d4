"""What a run found, in plain sentences, for the report and the command alike."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...data import Dataset
from ...tasks.base import Run, task_named
from ...tasks.link.links import links_of
from ...tasks.link.splits import LinkSplit
from ...tasks.regression.intervals import COVERAGE

MARGIN = 1.96
"""Standard errors to each side of a score, which hold its true value 95 times in 100."""
PART_NAMES = {"train": "training", "val": "validation", "test": "test"}
_FEWEST_FOR_MARGINS, _FEW_ROWS, _MOST_DECIMALS = 20, 100, 9
_LEAST_SHORTFALL = 0.05


class Score(NamedTuple):
    """`direction` is 1 where more is better, -1 where less is, and 0 where neither is."""

    name: str
    meaning: str = ""
    direction: int = 1
    has_unit: bool = False


SCORES = {
    "macro_f1": Score("macro-F1", "how well each class is found, rare or common; 1 is perfect"),
    "micro_f1": Score("micro-F1", "the share of labels that are right"),
    "recall_at_10": Score("recall at 10", "the share of hidden links among ten suggestions"),
    "ndcg_at_10": Score("NDCG at 10", "the same, with more credit near the top of the list"),
    "auc": Score("AUC", "how often a true case ranks above a false one; 0.5 is chance"),
    "average_precision": Score("average precision", "how pure the top of that ranking is"),
    "log_loss": Score("log loss", "how wrong the probabilities are; less is better", -1),
    "r2": Score("R2", "the share of the variation that is explained; 1 is perfect"),
    "rmse": Score("RMSE", "the typical error, large ones counting more", -1, True),
    "mae": Score("MAE", "the mean error", -1, True),
    "coverage": Score("coverage", "the share of true values in their intervals; 0.9 is the aim", 0),
    "width": Score("interval width", "from lower to upper end, on average", 0, True),
}
_SKILL = ("recall_at_10", "auc", "r2")
"""No guess raises these by luck, as it does macro-F1 above that of one constant answer."""


def score_named(key: str) -> Score:
    return SCORES.get(key) or Score(key)


def rounded(value: float, sign: str = "", digits: int = 3) -> str:
    """A number without a unit, and never as -0."""
    return f"{round(value, digits) + 0:{sign}.{digits}f}"


def amount(value: float, sign: str = "", scale: float | None = None) -> str:
    """A number in the label's unit, to the third digit of `scale`, which by default is its own."""
    decimals = 2 - math.floor(math.log10(abs(scale or value) or 1))
    if abs(decimals) > _MOST_DECIMALS:
        return f"{round(value, decimals) + 0:{sign}.12g}"
    return f"{round(value, max(decimals, 0)) + 0:{sign},.{max(decimals, 0)}f}"


def with_and(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def task_choice(task_name: str, dataset: Dataset) -> str:
    """Which task it is, and what in the data speaks for that."""
    graph, label = dataset.graph, repr(dataset.label_name) if dataset.label_name else "the label"
    if task_name == "link":
        return "Task: link prediction, which suggests the links that are missing"
    if task_name == "regression" and graph.values is not None and graph.is_labelled.any():
        least, most = map(float, graph.values[graph.is_labelled].aminmax())
        low, high = (amount(end, scale=most - least) for end in (least, most))
        return f"Task: regression, as {label} holds numbers, from {low} to {high}"
    if task_name != "node" or graph.labels is None:
        return f"Task: {task_name}"
    if graph.is_multilabel:
        return f"Task: classification, as {label} holds sets of {graph.labels.shape[1]:,} classes"
    count = len(graph.labels[graph.is_labelled].unique())
    return f"Task: classification, as {label} holds {count:,} classes"


class Findings:
    """Of a run that has been saved with its data, which adds the baselines to its metrics.

    Attributes:
        part, scores: the part that is reported on, and its scores.
        headline: the first of them, by which models are compared.
        count, noun, tested: what was scored there, such as 998, "rows" and "998 test rows".
        margins: of the scores. A handful of rows has none: resampling would make them look certain.
    """

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run, self.dataset, self.metrics = run, dataset, run.metrics
        self.task = task_named(run.trained.task_name)
        self.part = part = "test" if run.metrics["test"] else "val"
        self.scores: dict[str, float] = run.metrics[part] or {}
        self.headline, unit = next(iter(self.scores), ""), self.task.unit
        self.count = len(run.held_out[part][0]) if run.held_out else run.metrics[unit][part]
        self.noun = "rows" if unit == "nodes" and dataset.rows is not None else unit
        noun = self.noun.removesuffix("s") if self.count == 1 else self.noun
        self.tested = f"{self.count:,} {PART_NAMES[part]} {noun}"
        errors = run.metrics.get("standard_errors", {}) if self.count >= _FEWEST_FOR_MARGINS else {}
        self.margins = {key: MARGIN * error for key, error in errors.items()}
        found = (run.metrics.get(key) for key in ("baseline", "simplest", "popularity"))
        self.baselines = list({one["name"]: one for one in found if one and one[part]}.values())

    @property
    def importance_name(self) -> str:
        """What an importance measures."""
        if "log_loss" in self.scores:
            return "rise in log loss"
        return f"fall in {score_named(self.headline or 'recall_at_10').name}"

    @property
    def clear_importances(self) -> list[dict[str, Any]]:
        """Those that are more than luck."""
        found = self.metrics.get("importances", [])
        shown = (one for one in found if round(one["importance"], 3))
        return [one for one in shown if one["importance"] > MARGIN * one["standard_error"]]

    @property
    def is_bad_news(self) -> bool:
        key = self.headline
        leads = (self._lead(one, key) for one in self.baselines if key in one[self.part])
        return min(leads, default=0) < 0 or bool(self._lack_of_skill())

    def amount(self, value: float, sign: str = "") -> str:
        """A number in the label's unit, as exactly as the model's errors warrant."""
        return amount(value, sign, self.scores.get("rmse"))

    def figure(self, key: str, value: float, digits: int = 3) -> str:
        """A score, or a difference of two."""
        return self.amount(value) if score_named(key).has_unit else rounded(value, "", digits)

    def over_runs(self, part: str, digits: int = 3) -> Iterator[str]:
        """Each score's mean and standard deviation over several runs."""
        for key, found in self.metrics["runs"][part].items():
            mean, deviation = (self.figure(key, found[name], digits) for name in ("mean", "std"))
            yield f"{score_named(key).name} {mean} ± {deviation}"

    def verdict(self) -> list[str]:
        """Whether LFH beat the better baseline, whether that could be luck, and what to mind."""
        key = self.headline
        compared = [one for one in self.baselines if key in one[self.part]]
        if not compared:
            return []
        best = min(compared, key=lambda one: self._lead(one, key))
        lead, luck = self._lead(best, key), self._margin(best, key)
        is_luck, gap = abs(lead) <= luck, "gap" if lead < 0 else "lead"
        outcome = "lost to" if lead < 0 else "is level with" if is_luck else "beat"
        ours, theirs = (self.figure(key, one[key]) for one in (self.scores, best[self.part]))
        lines = [
            f"LFH {outcome} {best['name']}: {score_named(key).name} of {ours} against {theirs}, "
            f"on {self.tested}"
        ]
        if not self.margins:
            lines.append(f"So few {self.noun} cannot tell a lead from luck")
        elif lead:
            lines.append(
                f"The {gap}, {self.figure(key, abs(lead))} ± {self.figure(key, luck)}, "
                + ("could be luck" if is_luck else "is more than luck")
            )
        for other in compared if lead >= 0 else ():
            shared = (one for one in self.scores if one in other[self.part])
            if behind := [score_named(one).name for one in shared if self._lead(other, one) < 0]:
                lines.append(f"It is behind {other['name']} on {with_and(behind)}")
        return self._lack_of_skill() + lines + self._cautions()

    def copies(self) -> list[str]:
        """The notice, where tested rows are copies of training rows."""
        found, key = self.metrics.get("copies"), self.headline
        if not found or not found["count"]:
            return []
        lines = [
            f"Copies of training {self.noun}, in every cell and link that the model reads: "
            f"{found['count']:,} of the {self.tested}. Copies can flatter the scores"
        ]
        if key in (found["others"] or {}):
            ours, theirs = (
                self.figure(key, found[n][key]) for n in ("others", "baseline_on_others")
            )
            lines.append(
                f"On the other {found['other_count']:,}, {score_named(key).name} is {ours}, "
                f"against {theirs} for {self.metrics['baseline']['name']}"
            )
        return lines

    def split(self) -> list[str]:
        """How the data was divided, and what the saved model has seen."""
        sizes, periods = self.metrics[self.task.unit], self.metrics.get("periods", {})
        way = self.metrics.get("split", "")
        if isinstance(split := self.run.split, LinkSplit):
            # The metrics count only those of the visible links that the network is trained on.
            sizes, way = sizes | {"train": len(links_of(split.visible))}, "random"
            if split.before_test is not split.visible:
                way = "time" if self.dataset.edge_split is None else "stored"
        how = {"stored": " as the data says", "random": " at random", "time": " by time"}
        parts = [
            f"{sizes[part]:,} to {use}"
            + (" ({} to {})".format(*p) if (p := periods.get(part)) else "")
            for part, use in (("train", "train"), ("val", "choose settings"), ("test", "test"))
        ]
        lines = [f"The {self.noun} were split{how.get(way, '')}: {with_and(parts)}"]
        if self.metrics.get("refit"):
            lines.append(
                "After the scores were taken, the saved model was fitted again to all labels, "
                "so it has seen more than the one that was scored"
            )
        return lines

    def _lack_of_skill(self) -> list[str]:
        """Beating a baseline is worth nothing where one answer for all does as well."""
        if self.scores.get("r2", 1) <= 0:
            r2 = self.figure("r2", self.scores["r2"])
            return [f"LFH is no better than a constant: its R2 is {r2}, and the best one's is 0"]
        for simplest in self.baselines[-1:]:
            key = next((k for k in _SKILL if k in self.scores and k in simplest[self.part]), "")
            if key in self.margins and self._lead(simplest, key) <= self._margin(simplest, key):
                name = score_named(key).name
                return [f"By {name} LFH shows no clear skill beyond {simplest['name']}"]
        return []

    def _cautions(self) -> list[str]:
        lines, luck = [], MARGIN * (COVERAGE * (1 - COVERAGE) / self.count) ** 0.5
        if (held := self.scores.get("coverage", 1)) < COVERAGE - max(luck, _LEAST_SHORTFALL):
            lines.append(f"Its intervals held {held:.0%} of the true values, not {COVERAGE:.0%}")
        if self.part == "val":
            lines.append(
                "Nothing was left to test on, and validation flatters: it chose the settings"
            )
        if self.margins and self.count < _FEW_ROWS:
            lines.append(f"With so few {self.noun}, even the margins are rough")
        return lines

    def _lead(self, baseline: dict[str, Any], key: str) -> float:
        """0 where it is too small to show."""
        lead = score_named(key).direction * (self.scores[key] - baseline[self.part][key])
        return 0.0 if self.figure(key, abs(lead)) == self.figure(key, 0.0) else lead

    def _margin(self, baseline: dict[str, Any], key: str) -> float:
        errors = baseline.get("lead_errors", {}) if self.margins else {}
        return MARGIN * errors.get(key, math.inf)
