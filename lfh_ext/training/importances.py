"""Which columns mattered, overall and for one answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .._io.tables import Columns
from ..data import Dataset, read_graph
from ..tasks.base import Run, task_named
from ..tasks.diagnostics.importances import permutation_importances
from ..tasks.diagnostics.link_importances import input_effects
from ..tasks.link import report as link_report
from ..tasks.link.linker import Linker
from ..tasks.node.explanation import Explanation
from ..tasks.node.fitting import NodeTask, with_known_classes
from ..tasks.node.predictor import NodePredictor
from ..tasks.trained import Trained

Importances = list[dict[str, Any]]


def column_importances(run: Run, data: Any) -> Importances:
    """Shuffle each column among validation rows, and measure how much worse the answers become.

    Args:
        run: from `train` or `train_links`.
        data: what it was trained on, as `read_graph` gave it. A run keeps no validation labels.

    Returns:
        The rows of importances.csv, the most important first.
    """
    return deferred_importances(run, read_graph(data))()


def deferred_importances(run: Run, dataset: Dataset) -> Callable[[], Importances]:
    """`column_importances` for later. It holds the validation labels, and not the data."""
    scored = run.scored
    if isinstance(scored, Linker):
        return link_report.deferred_importances(run)
    task = task_named(scored.task_name)
    if run.held_out is None or not issubclass(task, NodeTask):
        raise ValueError(f"the task {scored.task_name!r} has no importances")
    scoring, nodes = task.scoring_class(scored), run.held_out["val"][0]
    targets = scoring.targets(with_known_classes(dataset, run.split), nodes)
    return partial(permutation_importances, scoring, nodes, targets)


def column_effects(trained: Trained, node: int) -> Columns:
    """Swap each of one node's columns for training rows' values, and measure how its answer moves.

    Args:
        trained: a `Classifier`, `Regressor` or `Linker`, perhaps `including` new rows.
        node: its number, as `trained.node` gives it.

    Returns:
        Each `column`, the node's `value` in it, and its `effect`, the largest first: what it adds
        to the confidence in the answer, or to the predicted number. For links, it is
        what shuffling each input takes from the score of the node's likeliest new link.
    """
    if isinstance(trained, Linker):
        return input_effects(trained, node)
    if not isinstance(trained, NodePredictor):
        raise ValueError(f"the task {trained.task_name!r} cannot be explained by columns")
    trained.predict(torch.tensor([node]))  # It names a node that has no answer.
    return Explanation(trained, node).by_column()
