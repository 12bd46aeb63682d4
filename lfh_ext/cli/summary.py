"""What `lfh train` prints at its end."""

from collections.abc import Iterator

from ..training.report.findings import PART_NAMES, Findings, score_named
from .terminal import aligned, one_line, shortened

_MOST_CLASSES, _MOST_COLUMNS = 10, 5


def summary(findings: Findings) -> str:
    """The verdict, the scores, where the model errs and why, and last how it was trained."""
    metrics = findings.metrics
    trained = "Kept epoch {best_epoch} of {epochs} ({seconds:.1f} s)".format(**metrics)
    paragraphs = (
        findings.verdict() + findings.copies(),
        _scores(findings),
        _runs(findings),
        _classes(findings),
        _importances(findings),
        [*findings.split(), trained, *findings.task.summary(metrics)],
    )
    return "\n\n".join(filter(None, ("\n".join(map(one_line, lines)) for lines in paragraphs)))


def _scores(findings: Findings) -> Iterator[str]:
    part, margins, figure = findings.part, findings.margins, findings.figure
    if not findings.scores:
        yield "There is no fair test"
        return
    others = {one["name"]: one[part] for one in findings.baselines}
    rows = [[PART_NAMES[part], "LFH" + " (95% margin)" * bool(margins), *others]]
    for key, value in findings.scores.items():
        margin = f" ± {figure(key, margins[key], 4)}" if key in margins else ""
        rest = (figure(key, scores[key], 4) if key in scores else "-" for scores in others.values())
        rows.append([score_named(key).name, figure(key, value, 4) + margin, *rest])
    yield from aligned(rows)
    if part == "test" and (val := findings.metrics["val"]):
        first = (f"{score_named(key).name} {figure(key, val[key], 4)}" for key in list(val)[:2])
        yield f"In validation: {', '.join(first)}"


def _runs(findings: Findings) -> Iterator[str]:
    if runs := findings.metrics.get("runs"):
        yield f"Mean and standard deviation of {runs['count']} runs:"
        for part in filter(runs.get, ("val", "test")):
            yield "  ".join([f"{PART_NAMES[part]:10}", *findings.over_runs(part, 4)])


def _classes(findings: Findings) -> Iterator[str]:
    classes = findings.metrics.get("classes", {}).get(findings.part, [])
    rows = [["class", findings.noun, "precision", "recall"]]
    for one in sorted(classes, key=lambda one: -one["support"])[:_MOST_CLASSES]:
        shares = ("-" if one[key] is None else f"{one[key]:.3f}" for key in ("precision", "recall"))
        name = "(not in training)" if one["class"] is None else one["class"]
        rows.append([name, f"{one['support']:,}", *shares])
    yield from aligned(rows) if classes else ()
    if rest := classes[_MOST_CLASSES:]:
        yield f"and {len(rest):,} more in metrics.json"


def _importances(findings: Findings) -> Iterator[str]:
    if findings.metrics.get("importances"):
        clear = findings.clear_importances[:_MOST_COLUMNS]
        named = (f"{shortened(one['column'])} ({one['importance']:.3f})" for one in clear)
        measure = f"by the {findings.importance_name} when shuffled"
        yield f"What mattered most, {measure}: {', '.join(named) or 'nothing clearly, on its own'}"
