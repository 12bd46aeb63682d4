"""A typed graph with planted classes, for trials without data."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..graph import UNLABELLED, Graph
from ..graph.blocks import as_features
from .hypergraph import distinct_pairs

_NAMES = ("paper", "author", "venue")
_WORDS_A_NODE, _LINKS_A_NODE = 12, 2
_WORD_AGREEMENT, _LINK_AGREEMENT, _LABEL_NOISE = 0.15, 0.35, 0.1


def generate_graph(
    counts: Sequence[int] = (900, 600, 12),
    classes: int = 3,
    words: int = 300,
    seed: int = 0,
    *,
    edges: int | None = None,
) -> Graph:
    """Generate a graph with planted classes, for trials without data.

    Args:
        counts: nodes of each type. The first type is labelled, and links to each of the others.
        classes, words: how many there are.
        seed: one seed gives one graph.
        edges: makes it a graph for work at scale, with about this many edges, power-law degrees,
            and a harder task: words alone tell little, links tell more, and some labels are noise.

    Returns:
        A graph in which some of a node's words and most of its links agree with its class.
    """
    if edges is not None:
        return _power_law_graph(counts, classes, words, edges, np.random.default_rng(seed))
    generator = torch.Generator().manual_seed(seed)

    def draw(wanted: Tensor, count: int, agreement: float) -> Tensor:
        """Numbers below `count`. Number i is of class i % classes."""
        drawn = torch.randint(count, wanted.shape, generator=generator)
        agreeing = (drawn - drawn % classes + wanted) % count
        return agreeing.where(torch.rand(wanted.shape, generator=generator) < agreement, drawn)

    planted = torch.cat([torch.arange(count) % classes for count in counts])
    nodes = torch.arange(len(planted))
    owners = nodes.repeat_interleave(_WORDS_A_NODE)
    entries = torch.stack([owners, draw(planted[owners], words, 0.25)])
    features = torch.sparse_coo_tensor(
        entries, torch.ones(len(owners)), (len(nodes), words), check_invariants=False
    )
    sources = nodes[: counts[0]].repeat_interleave(_LINKS_A_NODE)
    links = [
        torch.stack([sources, sum(counts[:number]) + draw(planted[sources], counts[number], 0.5)])
        for number in range(1, len(counts))
    ]
    return Graph(
        _named(counts),
        features.coalesce(),
        torch.cat([torch.empty(2, 0, dtype=torch.long), *links], dim=1),
        labels=torch.where(nodes < counts[0], planted, UNLABELLED),
    )


def _named(counts: Sequence[int]) -> dict[str, int]:
    names = [*_NAMES, *(f"type{number}" for number in range(len(_NAMES), len(counts)))]
    return dict(zip(names, counts, strict=False))


def _power_law_graph(
    counts: Sequence[int], classes: int, words: int, edges: int, random: np.random.Generator
) -> Graph:
    """Only the first type has words. With one type, its nodes link to one another."""
    if min(*counts, words) < classes:
        raise ValueError(f"counts are {list(counts)} and words {words}; expected {classes} or more")

    def ranks(count: int, size: int, skew: float) -> np.ndarray:
        """Rank r has a chance in proportion to r ** (1 / skew - 1)."""
        return (random.random(size) ** skew * count).astype(np.int64)

    def draw(wanted: np.ndarray, count: int, agreement: float) -> np.ndarray:
        """Ranks below `count`. Rank r is of class r % classes."""
        drawn = ranks(count, len(wanted), 2)
        agreeing = drawn - drawn % classes + wanted
        agreeing[agreeing >= count] -= classes
        return np.where(random.random(len(wanted), np.float32) < agreement, agreeing, drawn)

    # Shuffled, so that a node's number tells neither its class nor its degree.
    nodes = [random.permutation(count) for count in counts]
    planted = np.empty(counts[0], np.int64)
    planted[nodes[0]] = np.arange(counts[0]) % classes
    owners = np.arange(counts[0]).repeat(_WORDS_A_NODE)
    drawn = draw(planted[owners], words, _WORD_AGREEMENT)
    entries = np.ones(len(owners), np.float32), (owners, drawn)
    linked_types = range(1, len(counts)) or range(1)
    shares = np.sqrt([counts[number] for number in linked_types])
    links = []
    for number, share in zip(linked_types, shares / shares.sum(), strict=True):
        sources = nodes[0][ranks(counts[0], round(edges * share), 1.5)]
        targets = nodes[number][draw(planted[sources], counts[number], _LINK_AGREEMENT)]
        links.append(distinct_pairs(sources, targets, (counts[0], counts[number])))
        links[-1][1] += sum(counts[:number])
    labels = np.full(sum(counts), UNLABELLED)
    is_noise = random.random(counts[0]) < _LABEL_NOISE
    labels[: counts[0]] = np.where(is_noise, random.integers(classes, size=counts[0]), planted)
    return Graph(
        _named(counts),
        as_features(csr_array(entries, (sum(counts), words))),
        torch.from_numpy(np.hstack(links)),
        labels=torch.from_numpy(labels),
        measurements=torch.zeros(words, dtype=torch.bool),
    )
