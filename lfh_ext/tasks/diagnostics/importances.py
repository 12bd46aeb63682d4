"""Which columns mattered overall: permutation importance, on a sample of validation rows."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..._indices import sampled
from .scoring import Scoring
from .swaps import num_swaps, swap_columns

_MOST_COPIES, _MOST_ROWS, _FEWEST_ROWS, _MOST_SHUFFLES = 8000, 1000, 150, 8


def permutation_importances(
    scoring: Scoring, nodes: Tensor, targets: Tensor
) -> list[dict[str, Any]]:
    """For each column, the largest first: its `importance`, the mean rise in the loss when it is
    shuffled among the rows; that mean's `standard_error`; and the headline's `score_drop`."""
    graph, found = scoring.trained.graph, []
    types = graph.node_type[nodes]
    for node_type in (present := types.unique().tolist()):
        prefix = f"{list(graph.node_counts)[node_type]}: " * (len(present) > 1)
        own = types == node_type
        for one in _of_one_type(scoring, node_type, nodes[own], targets[own]):
            found.append(one | {"column": prefix + one["column"]})
    return sorted(found, key=lambda one: -one["importance"])


def _of_one_type(
    scoring: Scoring, node_type: int, nodes: Tensor, targets: Tensor
) -> Iterator[dict[str, Any]]:
    affordable = _MOST_COPIES // max(num_swaps(scoring.trained, node_type), 1)
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, affordable))
    nodes, targets = sampled(nodes, most), sampled(targets, most)
    count, generator = len(nodes), torch.Generator().manual_seed(0)
    shuffles = min(most // count, _MOST_SHUFFLES)
    donors = torch.cat([nodes[torch.randperm(count, generator=generator)] for _ in range(shuffles)])
    nodes, targets = torch.cat([nodes] * shuffles), torch.cat([targets] * shuffles)

    def score(logits: Tensor) -> float:
        return next(iter(scoring.scores(targets, scoring.answers(logits)).values()))

    unchanged, swaps = swap_columns(
        scoring.trained, nodes, donors, lambda x: scoring.losses(targets, scoring.answers(x))
    )
    before = score(unchanged)
    for swap in swaps:
        rises = swap.changes.view(shuffles, count).mean(0)
        yield {
            "column": swap.name,
            "importance": float(rises.mean()),
            "standard_error": float(rises.std(correction=0)) / max(count - 1, 1) ** 0.5,
            "score_drop": before - score(swap.logits),
        }
