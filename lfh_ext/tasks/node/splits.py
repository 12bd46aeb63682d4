"""Which labelled nodes train, validate and test."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from ...graph import NO_LABELS, Graph, NodeSplit

_VALIDATION_SHARE = _TEST_SHARE = 0.1


def choose_split(
    graph: Graph, train_ratio: float | None = None, seed: int = 0, val_ratio: float | None = None
) -> NodeSplit:
    """The stored split, unless there is none or a ratio is given; then a stratified random one.

    Where the graph has `times`, the earliest nodes train and the latest test. A stored split then
    stands only if it is in that order.

    Args:
        graph: with labels. Where its stored split has no validation nodes, a tenth of training are.
        train_ratio: of the labelled nodes; by default all but the validation nodes and a tenth.
        seed: of the random split.
        val_ratio: 0.1 by default. The rest are for testing.

    Returns:
        The nodes of the three parts.
    """
    if not graph.is_labelled.any():
        raise ValueError(NO_LABELS)
    is_stored = graph.split is not None and train_ratio is None and val_ratio is None
    val_ratio = _VALIDATION_SHARE if val_ratio is None else val_ratio
    if not 0 < val_ratio < (most := 1 - _TEST_SHARE if train_ratio is None else 1):
        raise ValueError(f"`val_ratio=` is {val_ratio}; expected more than 0, and under {most:g}")
    most = round(1 - val_ratio, 12)
    train_ratio = round(most - _TEST_SHARE, 12) if train_ratio is None else train_ratio
    if not 0 < train_ratio <= most:
        raise ValueError(f"`train_ratio=` is {train_ratio}; expected more than 0, up to {most:g}")
    split = graph.split and NodeSplit(*(part.long() for part in graph.split))
    if split is None or not is_stored or not _is_in_order(split, graph.times):
        split = _divided(graph, graph.is_labelled.nonzero()[:, 0], train_ratio, val_ratio, seed)
    elif not len(split.val):
        split = _divided(graph, split.train, 1, val_ratio, seed)._replace(test=split.test)
    if graph.labels is None:
        _check_numbers(graph, split)
    elif len(graph.labels[split.train].unique(dim=0 if graph.is_multilabel else None)) < 2:
        raise ValueError("the training nodes hold fewer than two classes")
    elif not len(split.val):
        raise ValueError("too few labels: no class has a second one, for validation")
    return split


def how_split(graph: Graph, split: NodeSplit) -> str:
    """Where `choose_split` took it from: "time", "stored" or "random"."""
    if graph.times is not None:
        return "time"
    is_stored = graph.split is not None and torch.equal(graph.split.test.long(), split.test)
    return "stored" if is_stored else "random"


def notes_on_split(graph: Graph, split: NodeSplit) -> Iterator[str]:
    """What a split by time has left aside."""
    if graph.times is None:
        return
    if graph.split is not None and not torch.equal(graph.split.test.long(), split.test):
        yield "The rows are split by time, and the stored split is not used"
    if timeless := int((graph.is_labelled & graph.times.isnan()).sum()):
        yield f"Labelled rows without a time neither train nor test the model: {timeless:,} of them"


def _check_numbers(graph: Graph, split: NodeSplit) -> None:
    assert graph.values is not None
    if len(graph.values[split.train].unique()) < 2:
        raise ValueError("the training nodes hold fewer than two different numbers")
    if len(split.val) < 2:
        raise ValueError("too few labels: a regression needs two or more for validation")


def _is_in_order(split: NodeSplit, times: Tensor | None) -> bool:
    parts = [] if times is None else [times[part] for part in split if len(part)]
    is_timed = not any(part.isnan().any() for part in parts)
    return is_timed and all(first.max() < then.min() for first, then in pairwise(parts))


def _divided(
    graph: Graph, nodes: Tensor, train_ratio: float, val_ratio: float, seed: int
) -> NodeSplit:
    if graph.times is not None:
        return _by_time(nodes, graph.times, train_ratio, val_ratio)
    # Numbers are not stratified: intervals hold only for validation nodes drawn at random.
    labels = torch.zeros_like(graph.node_type) if graph.labels is None else graph.labels
    return _stratified(nodes, labels.long(), train_ratio, val_ratio, seed)


def _by_time(nodes: Tensor, times: Tensor, train_ratio: float, val_ratio: float) -> NodeSplit:
    """Nodes of one time stay together. One without a time might be of any, so it is in no part."""
    nodes = nodes[~times[nodes].isnan()]
    nodes = nodes[times[nodes].argsort(stable=True)]
    ends = times[nodes].unique_consecutive(return_counts=True)[1].cumsum(0)
    has_test = train_ratio + val_ratio < 1 - 1e-9
    if len(ends) < 2 + has_test:
        raise ValueError(
            f"`time=` gives the labelled rows {len(ends)} different times; a split by time needs "
            f"{2 + has_test} or more"
        )
    ends, shares = ends[: len(ends) - has_test], (min(train_ratio, 1 - val_ratio), val_ratio)
    train = ends[(ends[:-1] - shares[0] * len(nodes)).abs().argmin()]
    ends = ends[ends > train]
    val = ends[(ends - train - shares[1] * len(nodes)).abs().argmin() if has_test else -1]
    return NodeSplit(*(part.sort().values for part in nodes.tensor_split([int(train), int(val)])))


def _stratified(
    nodes: Tensor, labels: Tensor, train_ratio: float, val_ratio: float, seed: int
) -> NodeSplit:
    """Unlike scikit-learn's, this takes classes of any size: each one's first node trains."""
    nodes = nodes[torch.randperm(len(nodes), generator=torch.Generator().manual_seed(seed))]
    strata = labels[nodes]
    if strata.dim() == 2:  # A node's rarest label.
        strata = (strata / strata.sum(0).clamp(min=1)).argmax(1)
    strata, order = strata.sort(stable=True)
    nodes, sizes = nodes[order], strata.unique_consecutive(return_counts=True)[1]
    ranks = torch.cat([torch.arange(size) for size in sizes.tolist()])
    # Ordered by progress through their classes, any stretch holds the classes in proportion.
    progress = torch.where(ranks == 0, 0, (ranks + 0.5) / sizes.repeat_interleave(sizes))
    nodes = nodes[progress.argsort(stable=True)]
    val = max(1 + (len(sizes) == 1), round(val_ratio * len(nodes)))
    train = max(len(sizes), min(round(train_ratio * len(nodes)), len(nodes) - val))
    return NodeSplit(*(part.sort().values for part in nodes.tensor_split([train, train + val])))
