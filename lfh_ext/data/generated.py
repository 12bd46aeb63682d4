"""A typed graph with planted classes, for trials without data."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..graph import UNLABELLED, Graph

_NAMES = ("paper", "author", "venue")
_WORDS_A_NODE, _LINKS_A_NODE = 12, 2


def generate_graph(
    counts: Sequence[int] = (900, 600, 12), classes: int = 3, words: int = 300, seed: int = 0
) -> Graph:
    """Every node has a class, which some of its words and most of its links agree with.

    Args:
        counts: nodes of each type. The first type is labelled, and links to each of the others.
    """
    generator = torch.Generator().manual_seed(seed)

    def draw(wanted: Tensor, count: int, agreement: float) -> Tensor:
        """Numbers below `count`. Number i is of class i % classes."""
        drawn = torch.randint(count, wanted.shape, generator=generator)
        agreeing = (drawn - drawn % classes + wanted) % count
        return torch.where(
            torch.rand(wanted.shape, generator=generator) < agreement, agreeing, drawn
        )

    planted = torch.cat([torch.arange(count) % classes for count in counts])
    nodes = torch.arange(len(planted))
    owners = nodes.repeat_interleave(_WORDS_A_NODE)
    entries = torch.stack([owners, draw(planted[owners], words, 0.25)])
    features = torch.sparse_coo_tensor(
        entries, torch.ones(len(owners)), (len(nodes), words), check_invariants=False
    )
    sources = nodes[: counts[0]].repeat_interleave(_LINKS_A_NODE)
    links = [
        torch.stack([sources, sum(counts[:kind]) + draw(planted[sources], counts[kind], 0.5)])
        for kind in range(1, len(counts))
    ]
    names = [_NAMES[kind] if kind < len(_NAMES) else f"type{kind}" for kind in range(len(counts))]
    return Graph(
        dict(zip(names, counts, strict=True)),
        features.coalesce(),
        torch.cat([torch.empty(2, 0, dtype=torch.long), *links], dim=1),
        labels=torch.where(nodes < counts[0], planted, UNLABELLED),
    )
