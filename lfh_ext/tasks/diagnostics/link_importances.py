"""What a model of links gains from its other inputs: times, weights, features and other links."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array

from ..._io.tables import Columns
from ...graph.blocks import as_features, as_matrix
from ..link.evaluation import ranked
from ..link.linker import Linker
from ..link.links import TypePair
from ..link.splits import LinkSplit
from .columns import input_columns

MOST_EDGES = 500_000
"""Each shuffle takes a pass over the graph, so a larger one has none."""
_MOST_SOURCES, _MOST_SHUFFLES, _MOST_COLUMNS, _MOST_DRAWS, _EDGES_FOR_DRAWS = 500, 8, 4, 5, 100_000

Shuffle = tuple[str, Callable[[int], Linker], TypePair | None]
"""An input's name, what makes a model with it shuffled from a seed, and the relation that it is."""


def input_importances(
    trained: Linker, split: LinkSplit, tested: Sequence[TypePair]
) -> list[dict[str, Any]]:
    """The fall in the validation recall of the `tested` relations when each input is shuffled."""
    visible, hidden = trained.on(split.visible), split.val_links
    models = [model for model in visible.relations if model.types in tested]
    shuffles = (one for one in _shuffles(visible, split.relations) if [one[2]] != [*tested])
    unchanged = [visible.scorer(model) for model in models]

    def recalls(linker: Linker, shuffled: TypePair | None = None) -> Iterator[np.ndarray]:
        for number, (model, first) in enumerate(zip(models, unchanged, strict=True)):
            if model.types == shuffled:  # Its own links are what is predicted from.
                yield before[number]
                continue
            scorer = first if linker is visible else linker.scorer(model)
            if model.ranking.keys() & {"ranker", "ease"}:  # Spares inverting the same links again.
                scorer.signals.__dict__["ease"] = first.signals.ease
            yield ranked(scorer, {"": model.ranking}, hidden, hidden[:0], _MOST_SOURCES)[""][:, 0]

    found: list[dict[str, Any]] = []
    before: list[np.ndarray] = []
    for name, make, relation in islice(shuffles, _MOST_SHUFFLES):
        before = before or list(recalls(visible))
        falls = np.concatenate(before) - np.concatenate(list(recalls(make(0), relation)))
        if len(falls):
            error = float(falls.std() / len(falls) ** 0.5)
            found.append(
                {"column": name, "importance": float(falls.mean()), "standard_error": error}
            )
    return sorted(found, key=lambda one: -one["importance"])


def input_effects(linker: Linker, node: int) -> Columns:
    """For the node's likeliest new link: what its score loses when each input is shuffled."""
    found, edges, effects = linker.answers([node]), linker.graph.edge_index.shape[1], {}
    if len(found["score"]) and edges <= MOST_EDGES:
        best = found["score"].argmax()
        pair = torch.tensor(
            [[node, linker.node(found["target"][best], found["target_type"][best])]]
        )
        draws = range(min(max(_EDGES_FOR_DRAWS // max(edges, 1), 1), _MOST_DRAWS))
        shuffles = _shuffles(linker, [model.types for model in linker.relations])
        for name, make, _ in islice(shuffles, _MOST_SHUFFLES):
            shuffled = np.mean([float(make(seed).score(pair)) for seed in draws])
            effects[name] = float(found["score"][best]) - shuffled
    names = sorted(effects, key=lambda name: -abs(effects[name]))
    return {
        "column": np.array(names, object),
        "value": np.full(len(names), "", object),
        "effect": np.array([effects[name] for name in names]),
    }


def _shuffles(linker: Linker, relations: Sequence[TypePair]) -> Iterator[Shuffle]:
    names = list(linker.graph.node_counts)
    for name in ("time", "weight"):
        if getattr(linker.values, name) is not None:
            yield f"the links' {name}s", partial(_with_shuffled_values, linker, name), None
    for node_type, type_name in enumerate(names):
        columns = {
            one.name: one.features for one in input_columns(linker, node_type) if one.features
        }
        if len(columns) > _MOST_COLUMNS:
            columns = {"own features": range(linker.graph.features.shape[1])}
        for name, span in columns.items():
            make = partial(_with_shuffled_features, linker, node_type, span)
            yield f"{type_name}: {name}", make, None
    for types in relations:
        name = f"links from {names[types[0]]} to {names[types[1]]}"
        yield name, partial(_with_shuffled_links, linker, types), types


def _permutation(count: int, seed: int, first: int = 0, end: int | None = None) -> torch.Tensor:
    """Of `count` places, in which only those from `first` to `end` move."""
    order = np.arange(count)
    np.random.default_rng(seed).shuffle(order[first:end])
    return torch.from_numpy(order)


def _with_shuffled_values(linker: Linker, name: str, seed: int) -> Linker:
    values = getattr(linker.values, name)
    shuffled = linker.values._replace(**{name: values[_permutation(len(values), seed)]})
    return replace(linker, values=shuffled)


def _with_shuffled_features(linker: Linker, node_type: int, span: range, seed: int) -> Linker:
    graph, rows = linker.graph, csr_array(as_matrix(linker.graph.features))
    order = _permutation(graph.num_nodes, seed, *graph.starts[node_type : node_type + 2]).numpy()
    moves = np.isin(np.arange(rows.shape[1]), span).astype(rows.dtype)
    mixed = rows @ diags_array(1 - moves) + rows[order] @ diags_array(moves)
    return linker.on(replace(graph, features=as_features(mixed)))


def _with_shuffled_links(linker: Linker, types: TypePair, seed: int) -> Linker:
    """Each source gets another source's links of this relation."""
    graph, ends = linker.graph, linker.graph.edge_index.long()
    order = _permutation(graph.num_nodes, seed, *graph.starts[types[0] : types[0] + 2])
    is_own = (torch.tensor(sorted(types)) == graph.node_type[ends].sort(0).values.T).all(1)
    return linker.on(replace(graph, edge_index=order[ends].where(is_own, ends)))
