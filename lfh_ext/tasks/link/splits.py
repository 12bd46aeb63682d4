"""Which links are hidden, and what a model may see."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ...data import Dataset
from ...graph import Graph
from .derived import Derived, derived_types, rebuilt
from .links import (
    DirectedLinks,
    LinkValues,
    TypePair,
    codes,
    directed_links,
    distinct_codes,
    find,
    links_of,
    places_by_time,
    relations_of,
    unlabelled,
)
from .negatives import Pairs, with_random_pairs, with_swapped_targets

Protocol = Literal["clean", "paper"]

_TEST_SHARE, _VALIDATION_SHARE = 0.1, 0.05
_LATEST_TEST_SHARE, _LATEST_VALIDATION_SHARE = 0.2, 0.1
_FEWEST_LINKS = 20
_SUPERVISED_SHARE, MOST_SUPERVISED, _NEGATIVES = 0.2, 200_000, 4


@dataclass(frozen=True)
class LinkSplit:
    """The links that validate and test, and what a model may see.

    Attributes:
        visible: the graph without its hidden links, and without labels.
        val, test: hidden links with their negatives, for the AUC. They are empty where no fair
            negatives exist.
        derived: the types whose features are rebuilt whenever links are hidden.
        val_links, test_links: [n, 2], all the hidden links. Under "clean", the source is first.
        before_test: what the test links are predicted from. By time, or with a stored split, it
            holds the validation links too; otherwise it is `visible`.
        relations: the types of each relation's sources and targets.
        values: the links' times and weights.
    """

    visible: Graph
    val: Pairs
    test: Pairs
    protocol: Protocol
    derived: tuple[Derived, ...]
    val_links: Tensor
    test_links: Tensor
    before_test: Graph
    relations: list[TypePair]
    values: LinkValues


def split_links(graph: Graph | Dataset, protocol: Protocol = "clean", seed: int = 0) -> LinkSplit:
    """Hides links. A link is a pair of nodes with an edge of any type, either way.

    Args:
        graph: a graph, or what `read_graph` gives, which may hold its edges' times and split.
        protocol: "clean" hides 10% for testing and 5% for validation; or, with times, each source's
            latest 20% and the 10% before those. Its negatives swap hidden links' targets, and
            derived features are rebuilt. "paper" is Table V's, which leaks: it hides half, or all
            that leaves a spanning forest, and draws negatives from all pairs.
        seed: of what is hidden, and of the negatives.

    Returns:
        The hidden links, their negatives, and the graph without them.
    """
    if protocol not in ("clean", "paper"):
        raise ValueError(f"protocol is {protocol!r}; expected 'clean' or 'paper'")
    dataset = graph if isinstance(graph, Dataset) else Dataset(graph)
    graph = unlabelled(dataset.graph)
    if (count := len(links_of(graph))) < _FEWEST_LINKS:
        raise ValueError(
            f"the graph has {count} links; link prediction needs {_FEWEST_LINKS}. In a table, name "
            "a column of links with `link=`, or the ends of edges with `source=` and `target=`"
        )
    generator, relations = torch.Generator().manual_seed(seed), relations_of(graph)
    edges, stored = graph.edge_index.T.long(), dataset.edge_split
    values = LinkValues.of(graph, edges, dataset.edge_time, dataset.graph.edge_weight)
    if values.time is not None and len(values.time[~values.time.isnan()].unique()) < 2:
        values = values._replace(time=None)  # A single time orders nothing.
    if protocol == "paper":
        return _paper_split(graph, relations, values, generator)
    links = directed_links(graph, relations)
    if stored is None:
        part = _parts(links, values.at("time", links.ends, graph), generator)
    else:
        part = LinkValues.of(graph, edges, stored, None).at("time", links.ends, graph)
        part = part.long().clamp(min=0)  # A link takes its earliest part; one without any trains.
        if not (part == 1).any():
            train = DirectedLinks(*(column[part == 0] for column in links))
            part[part == 0] = _parts(train, values.at("time", train.ends, graph), generator) // 2
    if not all((part == number).any() for number in range(3)):
        if stored is not None:
            raise ValueError("the split column must mark links for training, and for testing")
        raise ValueError("too few sources have several links to hide their latest; drop `time=`")
    derived = derived_types(graph)
    # Validation selects the model, so not even its negatives may depend on the test links.
    val, test = (
        with_swapped_targets(
            graph,
            links.ends[part == n],
            links.relation[part == n],
            links.ends[part <= n],
            generator,
        )
        for n in (1, 2)
    )
    visible, hidden = without(graph, links.ends[part > 0], derived), links.ends[part == 2]
    is_ordered = stored is not None or values.time is not None
    before_test = without(graph, hidden, derived) if is_ordered else visible
    return LinkSplit(
        *(visible, val, test, protocol, derived, links.ends[part == 1], hidden, before_test),
        *(relations, values),
    )


def supervision_edges(split: LinkSplit, seed: int) -> tuple[Graph, Pairs]:
    """The graph that passes messages in training, and the pairs to train on. It lacks their links:
    a model that saw those would learn to recognise edges, not to predict them."""
    visible, generator = split.visible, torch.Generator().manual_seed(seed + 1)
    links = directed_links(visible, split.relations)
    count = max(1, min(round(_SUPERVISED_SHARE * len(links.ends)), MOST_SUPERVISED))
    rounds = []
    if split.protocol == "paper":
        positives = _spare_links_first(visible, generator)[0][:count]
    else:
        times = split.values.at("time", links.ends, visible)
        chosen = _in_hiding_order(links, times, generator)[0][:count]
        positives, relation = links.ends[chosen], links.relation[chosen]
        rounds = [
            with_swapped_targets(visible, positives, relation, links.ends, generator)
            for _ in range(_NEGATIVES)
        ]
    if rounds and len(rounds[0].nodes):
        negatives = torch.cat([one.nodes[one.labels == 0] for one in rounds])
        pairs = Pairs.of(rounds[0].nodes[rounds[0].labels == 1], negatives)
    else:
        pairs = with_random_pairs(visible, positives, links.ends, generator, _NEGATIVES)
    return without(visible, positives, split.derived), pairs


def without(graph: Graph, links: Tensor, derived: tuple[Derived, ...]) -> Graph:
    """The graph with no trace of the links: neither edges, nor features that came through them."""
    kept = ~find(codes(graph.edge_index.T.long(), graph), distinct_codes(codes(links, graph)))[1]
    return rebuilt(graph.with_edges(kept), derived)


def _parts(links: DirectedLinks, times: Tensor, generator: torch.Generator) -> Tensor:
    """[L]: 0 for a visible link, 1 for validation and 2 for testing."""
    order, places = _in_hiding_order(links, times, generator)
    if places is not None:
        cuts = 1 - _LATEST_TEST_SHARE - _LATEST_VALIDATION_SHARE, 1 - _LATEST_TEST_SHARE
        return torch.bucketize(places, torch.tensor(cuts))
    test, val = (round(share * len(order)) for share in (_TEST_SHARE, _VALIDATION_SHARE))
    hidden = order[: val + test][torch.randperm(val + test, generator=generator)]
    return torch.zeros_like(order).index_fill(0, hidden, 2).index_fill(0, hidden[:val], 1)


def _in_hiding_order(
    links: DirectedLinks, times: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor | None]:
    """The links' numbers. With times, the latest come first, and their `places_by_time` are given.

    Otherwise the order is random, but one link of each target comes last: a target is often in the
    data only because it has a link, so one left without any would betray it.
    """
    if (is_timed := ~times.isnan()).any():
        random = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        places = torch.zeros_like(times)
        places[is_timed] = torch.from_numpy(
            places_by_time(links.ends[is_timed, 0].numpy(), times[is_timed].numpy(), random)
        )
        return places.argsort(descending=True, stable=True), places
    turn = torch.randperm(len(times), generator=generator)
    targets = torch.cat([links.ends[:, 1], links.ends[links.is_mutual, 0]])
    turns = torch.cat([turn, turn[links.is_mutual]])
    last = turns.new_zeros(int(links.ends.max()) + 1).scatter_reduce(0, targets, turns, "amax")
    is_last = last[links.ends] == turn[:, None]
    is_kept = is_last[:, 1] | (is_last[:, 0] & links.is_mutual)
    # Shuffled again, since the turn of a link that is not its target's last tells of the degree.
    order = torch.randperm(len(times), generator=generator)
    return order[is_kept[order].argsort(stable=True)], None


def _paper_split(
    graph: Graph, relations: list[TypePair], values: LinkValues, generator: torch.Generator
) -> LinkSplit:
    links, spare = _spare_links_first(graph, generator)
    if (count := min(spare, len(links) // 2)) < 2:
        raise ValueError("the paper's protocol hides only links on cycles, and there are too few")
    hidden, val = links[:count][torch.randperm(count, generator=generator)], max(1, count // 10)
    visible = without(graph, hidden, ())
    return LinkSplit(
        visible,
        with_random_pairs(graph, hidden[:val], torch.cat([hidden[:val], links[count:]]), generator),
        with_random_pairs(graph, hidden[val:], links, generator),
        *("paper", (), hidden[:val], hidden[val:], visible, relations, values),
    )


def _spare_links_first(graph: Graph, generator: torch.Generator) -> tuple[Tensor, int]:
    """The links, shuffled, and how many come first that a spanning forest can spare. Last come
    those that would leave a node alone."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    links = links_of(graph)
    links = links[torch.randperm(len(links), generator=generator)]
    numbered = (np.arange(1.0, len(links) + 1), tuple(links.T.int().numpy()))
    forest = minimum_spanning_tree(csr_array(numbered, (graph.num_nodes,) * 2))
    rank = torch.zeros(len(links), dtype=torch.long)
    rank[forest.data.astype(np.int64) - 1] = 1
    rank += (links.flatten().bincount()[links] == 1).any(1)
    # Shuffled again: the forest took the first links that it met, so order tells of degree.
    order = torch.randperm(len(links), generator=generator)
    return links[order[rank[order].argsort(stable=True)]], len(links) - forest.nnz
