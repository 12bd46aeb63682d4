"""Checks tensors of node, class and relation numbers, and picks rows by number."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def check_named(what: str, numbers: Sequence[Any], names: Sequence[str]) -> None:
    for number in map(int, numbers):
        if not 0 <= number < len(names):
            raise ValueError(f"{what} holds {number}, but there are {len(names)} names")


def check_integers(name: str, tensor: Tensor, shape: Sequence[int | None]) -> None:
    """None in `shape` is any length."""
    if not isinstance(tensor, Tensor) or tensor.is_floating_point() or tensor.dtype == torch.bool:
        found = getattr(tensor, "dtype", type(tensor).__name__)
        raise TypeError(f"{name} holds {found}; expected a tensor of integers")
    sizes = zip(tensor.shape, shape, strict=False)
    if tensor.dim() != len(shape) or any(wanted not in (None, size) for size, wanted in sizes):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} has shape {list(tensor.shape)}; expected [{expected}]")


def check_nodes(name: str, nodes: Tensor, num_nodes: int) -> None:
    if nodes.numel() and not 0 <= int(nodes.min()) <= int(nodes.max()) < num_nodes:
        missing = nodes[(nodes < 0) | (nodes.long() >= num_nodes)]
        raise ValueError(
            f"{name} names node {int(missing[0])}, which does not exist: "
            f"nodes are 0 to {num_nodes - 1}"
        )


def looked_up(known: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Each number's place among the sorted `known`, and whether it is there."""
    places = torch.searchsorted(known, numbers)
    return places, torch.searchsorted(known, numbers, right=True) > places


def evenly(count: int, most: int) -> slice:
    """At most `most` of `count` rows, evenly spaced."""
    return slice(None, None, -(-count // most))


def sampled(rows: Tensor, most: int) -> Tensor:
    """At most `most` random rows, in their order: the same ones of any equally many."""
    if len(rows) <= most:
        return rows
    chosen = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:most]
    return rows[chosen.sort().values]


def commonest(counts: Tensor, most: int) -> list[int]:
    """The places of the `most` largest counts, in their order."""
    return sorted(counts.argsort(descending=True, stable=True)[:most].tolist())
