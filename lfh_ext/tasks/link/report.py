"""What a run on links says: its scores beside the baselines', its summary and its report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from ..base import Run
from ..diagnostics.link_importances import MOST_EDGES, input_importances
from ..diagnostics.scoring import Bootstrap, Scores, ranking_quality
from .evaluation import CUT, POPULARITY, RANKING_SCORES, ranked, tested_sources
from .linker import Linker
from .links import links_of
from .negatives import Pairs
from .scorer import Blend, Scorer
from .selection import Choice
from .splits import LinkSplit

_RULE = "the best single rule"
_SOURCES_TO_CHOOSE_BY, _BANDS = 300, 4


class _RuleScorer(Scorer):
    """Also gives each of the ranker's signals alone, under its number."""

    def logits(self, sources: np.ndarray, names: Collection[str]) -> dict[str, Tensor]:
        found = super().logits(sources, {*names} - {"ranker", "affinity"})
        if self.model.ranker is not None:
            of_pairs, of_sources = self.signals(sources)
            found |= {str(number): signal for number, signal in enumerate(of_pairs)}
            if {"ranker", "affinity"} & {*names}:
                both = self.model.ranker(of_pairs, of_sources, self.signals.of_targets)
                found["ranker"], found["affinity"] = both
        return found


def scores(visible: Linker, choices: Sequence[Choice], split: LinkSplit) -> dict[str, Any]:
    """The entries of metrics.json that hold scores. `visible` is the model on the visible graph."""
    names = list(visible.graph.node_counts)
    relations: list[dict[str, Any]] = [
        dict(zip(("source", "target"), (names[t] for t in one.model.types), strict=True))
        | {"predictor": one.predictor, "reason": one.reason, "no_recall": _no_recall(one, visible)}
        for one in choices
    ]
    tested = [pair for pair in zip(choices, relations, strict=True) if not pair[1]["no_recall"]]
    models = {name: dict[str, Any](name=name) for name in ("own", _RULE, "popularity")}
    later = visible if split.before_test is split.visible else visible.on(split.before_test)
    rules = {}
    for part, linker, pairs, hidden, others in (
        ("val", visible, split.val, split.val_links, split.val_links[:0]),
        ("test", later, split.test, split.test_links, split.val_links),
    ):
        lists = defaultdict(list)
        for choice, entry in tested:
            scorer = _RuleScorer(**vars(linker.scorer(choice.model)))
            if part == "val":
                rules[choice.model.types] = _best_rule(scorer, hidden)
            blends = (choice.model.ranking, rules[choice.model.types], POPULARITY)
            own = ranked(scorer, dict(zip(models, blends, strict=True)), hidden, others)
            entry[part] = _means(own["own"])
            if part == "test":
                entry["by_links"] = _by_links(scorer, hidden, own)
            for name, rows in own.items():
                lists[name].append(rows)
        by_source = {name: np.concatenate([np.empty((0, 2)), *lists[name]]) for name in models}
        by_pair = _pair_scores(linker, pairs, split)
        for name, model in models.items():
            model[part] = _means(by_source[name]) | _pair_quality(pairs, by_pair.get(name))
    for name, model in models.items():  # Of the test part, which came last.
        model["lead_errors"] = _standard_errors(by_source, pairs, by_pair, name)
    has_rule = any(rule != POPULARITY for rule in rules.values())
    return {
        "relations": relations,
        "val": models["own"]["val"],
        "test": models["own"]["test"],
        "standard_errors": models["own"]["lead_errors"],
        "baseline": models[_RULE if has_rule else "popularity"],
        "popularity": models["popularity"],
        "pairs": _recognised(pairs, by_pair["own"]) if by_pair else None,
    }


def summary(metrics: dict[str, Any]) -> list[str]:
    """What was rebuilt, what fell back on a simpler predictor, and what could not be tested."""
    types = ", ".join(metrics["rebuilt_features"])
    lines = [f"Features rebuilt from the visible links: {types}"] if types else []
    for one in metrics["relations"]:
        name = f"Links from {one['source']} to {one['target']}"
        if one["reason"]:
            lines.append(f"{name} are ranked by {one['predictor']}: {one['reason']}")
        if one["no_recall"]:
            lines.append(f"{name} have no fair test of recall: {one['no_recall']}")
    if "auc" not in metrics["test"]:
        lines.append("There is no fair AUC: no two hidden links can exchange their targets")
    return lines


def sections(run: Run[Linker]) -> dict[str, Any]:
    """As `Task.report` gives them."""
    text = "Popularity suggests the same to everyone: what has the most links."
    if run.metrics["baseline"]["name"] == _RULE:
        text += (
            " The best single rule is the one that validation liked best of all that LFH weighs "
            "together: EASE, nearest neighbours by links or by features, and, where there are "
            "times or weights, the same on recent or heavy links."
        )
    return {
        "metrics": {"importances": deferred_importances(run)()},
        "errors_template": "links.html",
        "baseline_text": f"The model had to find links that were hidden from it. {text}",
    }


def deferred_importances(run: Run[Linker]) -> Callable[[], list[dict[str, Any]]]:
    """What measures the importance of the model's inputs."""
    relations = zip(run.trained.relations, run.metrics["relations"], strict=True)
    tested = [model.types for model, entry in relations if not entry["no_recall"]]
    if not tested or run.split.visible.edge_index.shape[1] > MOST_EDGES:
        return list
    return partial(input_importances, run.trained, run.split, tested)


def _best_rule(scorer: Scorer, hidden: Tensor) -> Blend:
    """Of popularity and the ranker's signals, the one that validates best alone."""
    if scorer.model.ranker is None:
        return POPULARITY
    names = filter(str.isdigit, scorer.logits(np.arange(1), ()))
    rules = {"popularity": POPULARITY} | {name: {name: 1.0, "popularity": 1e-4} for name in names}
    lists = ranked(scorer, rules, hidden, hidden[:0], _SOURCES_TO_CHOOSE_BY)
    return rules[max(lists, key=lambda name: lists[name][:, 1].sum())]


def _by_links(scorer: Scorer, hidden: Tensor, lists: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Recall for sources with few visible links, up to those with many."""
    degrees = np.diff(scorer.links.indptr)[tested_sources(scorer, hidden)]
    if not len(degrees):
        return []
    bands = np.searchsorted([0, *np.quantile(degrees, np.arange(1, _BANDS) / _BANDS)], degrees)
    return [
        {
            "least": int(degrees[own].min()),
            "most": int(degrees[own].max()),
            "sources": int(own.sum()),
        }
        | {name: float(rows[own, 0].mean()) for name, rows in lists.items()}
        for own in bands == np.unique(bands)[:, None]
    ]


def _pair_scores(linker: Linker, pairs: Pairs, split: LinkSplit) -> dict[str, np.ndarray]:
    if not len(pairs.nodes):
        return {}
    degrees = links_of(linker.graph).flatten().bincount(minlength=linker.graph.num_nodes)
    ends = pairs.nodes[:, split.protocol == "clean" :]  # The paper's have no source.
    return {
        "own": linker.affinity(pairs.nodes).numpy(),
        "popularity": degrees[ends].prod(1).numpy(),
    }


def _pair_quality(pairs: Pairs, found: np.ndarray | None, places: Any = slice(None)) -> Scores:
    return {} if found is None else ranking_quality(pairs.labels.numpy()[places] > 0, found[places])


def _recognised(pairs: Pairs, affinities: np.ndarray) -> dict[str, float]:
    is_link, is_chosen = pairs.labels.numpy() > 0, affinities > 0.5
    shares = {"found": is_chosen[is_link].mean(), "mistaken": is_chosen[~is_link].mean()}
    return {"count": len(is_link)} | {name: float(share) for name, share in shares.items()}


def _standard_errors(
    by_source: dict[str, np.ndarray], pairs: Pairs, by_pair: dict[str, np.ndarray], name: str
) -> Scores:
    """Of the model's "own" scores, or of its lead over the baseline `name`."""
    rows, errors = by_source["own"] - by_source[name] * (name != "own"), {}
    if len(rows):
        errors = dict(zip(RANKING_SCORES, (rows.std(0) / len(rows) ** 0.5).tolist(), strict=True))
    if name not in by_pair:
        return errors
    ours, theirs = (partial(_pair_quality, pairs, by_pair[one]) for one in ("own", name))
    bootstrap = Bootstrap(ours, len(pairs.nodes))
    return errors | bootstrap.standard_errors(None if name == "own" else theirs)


def _no_recall(choice: Choice, linker: Linker) -> str | None:
    if (count := linker.graph.counts[choice.model.types[1]]) <= 2 * CUT:
        return f"any list of {CUT} holds much of their {count} targets"
    if choice.is_fair:
        return None
    return "their targets have such regular numbers of links that hiding one gives it away"


def _means(rows: np.ndarray) -> Scores:
    return dict(zip(RANKING_SCORES, rows.mean(0).tolist(), strict=True)) if len(rows) else {}
