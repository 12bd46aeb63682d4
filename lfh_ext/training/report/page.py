"""Gathers what the report shows, and fills in its page."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context

from ..._indices import commonest, sampled
from ...data import Dataset
from ...engine.inference import affordable
from ...tasks.base import Run, task_named
from ...tasks.trained import Trained
from .charts import COLOURS, GREY, Axis, Chart
from .findings import MARGIN, Findings, score_named, task_choice, with_and

_MOST_POINTS, _MOST_MASTERS, _EXAMPLES, _MEMBERS_SHOWN = 1500, 200, 3, 5
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"score_named": score_named, "with_and": with_and, "MARGIN": MARGIN}
_TEMPLATES.filters |= {
    "count": "{:,}".format,
    "percent": "{:.0%}".format,
    "amount": pass_context(lambda context, *given: context["findings"].amount(*given)),
}


def write_report(path: Path, run: Run, dataset: Dataset) -> None:
    """Writes the page, and adds the baselines and all else that it measures to `run.metrics`.

    Args:
        dataset: what the run was trained on.
    """
    task, trained = task_named(run.trained.task_name), run.trained
    sections = task.report(run, dataset)
    run.metrics.update(sections.pop("metrics", {}))
    findings = Findings(run, dataset)
    if "scatter" in sections:
        sections["scatter"] = _scatter(*sections["scatter"])
    sections["map"] = _map(trained, sections.get("map"))
    page = _TEMPLATES.get_template("page.html").render(
        **sections,
        task=task,
        choice=task_choice(trained.task_name, dataset),
        findings=findings,
        figure=findings.figure,
        metrics=run.metrics,
        dataset=dataset,
        source=Path(dataset.origin.rsplit(" (", 1)[0]).name,
        curves=_curves(run.metrics["history"], run.metrics["best_epoch"]),
        hyperedges=_hyperedges(trained) if trained.has_hyperedges else None,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _scatter(predicted: np.ndarray, true: np.ndarray) -> Chart:
    x = Axis.over("predicted", predicted, true)
    diagonal = [x.low, x.high]
    chart = Chart(x, x._replace(title="true")).line(diagonal, diagonal, GREY)
    return chart.dots(predicted, true, COLOURS[0])


def _curves(history: list[dict[str, float]], best: int) -> dict[str, Any]:
    epochs, train, val = ([one[key] for one in history] for key in ("number", "loss", "val_loss"))
    chart = Chart(Axis.over("epoch", epochs, whole=True), Axis.over("loss", train, val))
    chart.line([best, best], [chart.y.low, chart.y.high], GREY)
    chart.line(epochs, train, COLOURS[0]).line(epochs, val, COLOURS[1])
    legend = [("training", COLOURS[0]), ("validation", COLOURS[1]), ("the epoch kept", GREY)]
    return {"chart": chart, "legend": legend}


def _map(trained: Trained, colouring: dict[str, Any] | None) -> dict[str, Any]:
    """A task's `colouring` says `by` what, the groups' `names`, some `nodes` and their `groups`."""
    if colouring is None:
        nodes, names = trained.predicted_nodes(), list(trained.graph.node_counts)
        groups = trained.graph.node_type[nodes]
        colouring = {"by": "type", "names": names, "nodes": nodes, "groups": groups}
    nodes, groups = (sampled(colouring[key], _MOST_POINTS) for key in ("nodes", "groups"))
    names, rows = colouring["names"], trained.embeddings(nodes).double()
    rows -= rows.mean(0)
    x, y = (rows @ torch.linalg.eigh(rows.T @ rows)[1][:, [-1, -min(2, rows.shape[1])]]).T
    chart = Chart(Axis.over("", x), Axis.over("", y))
    kept = commonest(groups.bincount(minlength=len(names)), len(COLOURS))
    is_other = ~torch.isin(groups, torch.tensor(kept))
    chart.dots(x[is_other], y[is_other], GREY)
    legend = [(names[group], colour) for group, colour in zip(kept, COLOURS, strict=False)]
    for group, (_, colour) in zip(kept, legend, strict=True):
        chart.dots(x[groups == group], y[groups == group], colour)
    legend += [("(others)", GREY)] * bool(is_other.any())
    return {"chart": chart, "legend": legend, "count": len(nodes), "by": colouring["by"]}


def _hyperedges(trained: Trained) -> dict[str, Any]:
    graph, examples = trained.graph, []
    nodes = sampled(trained.predicted_nodes(), min(_MOST_MASTERS, affordable(graph.num_nodes)))
    learned = trained.hypergraph(nodes)
    for node in sampled(nodes, _EXAMPLES)[:, None]:
        rows, read = learned.explain(int(node)), []
        is_member = rows["member"] != rows["master"]
        is_member |= rows["member_type"] != rows["master_type"]
        for edge in list(dict.fromkeys(rows["hyperedge"]))[: 2 * _MEMBERS_SHOWN]:
            own = rows["hyperedge"] == edge
            members = (rows[name][own & is_member] for name in ("member", "coefficient"))
            facts = (rows[name][own][0] for name in ("hyperedge_type", "attention"))
            read.append((*facts, list(zip(*members, strict=True))))
        examples.append((graph.ids_of(node)[0], graph.type_names_of(node)[0], read))
    sizes = (learned.incidence.edge_degrees() - 1).float()
    return {
        "sizes": {
            name: float(sizes[learned.type == number].mean())
            for number, name in enumerate(learned.type_names)
        },
        "examples": examples,
        "shown": _MEMBERS_SHOWN,
    }
