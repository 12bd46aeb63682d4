"""Reads a graph from whatever holds it."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ..graph import Graph
from . import convert, named
from ._input import announce, faults_of, is_frame
from .dataset import Dataset
from .hypergraph import NamedHypergraph
from .label_types import check_label_type
from .options import GROUP_LAYOUTS, ReadOptions, ReadRequest
from .read import format_of


def read_graph(
    source: Any, /, options: ReadOptions | None = None, *, labelled: bool = True, **settings: Any
) -> Dataset:
    """Read a graph for training. Any fault raises a one-line ValueError that names the source.

    Args:
        source: a dataset's name; a file or folder in one of the formats of docs/formats.md; a
            DataFrame; or a graph of ours, PyG's, networkx's, DHG's or XGI's.
        options, settings: how to read columns, as in `read_graph(path, label="area")`.
        labelled: False where labels are not needed, so that they may be missing or faulty.

    Returns:
        The graph, with how it was read.

    Example:
        >>> import pandas as pd
        >>> papers = pd.DataFrame({"area": ["db", "ml"], "authors": ["Ann;Bo", "Bo"]})
        >>> read_graph(papers, label="area", link="authors").graph
        Graph(node_counts={'row': 2, 'authors': 2}, features=0, edges=3)
    """
    request = ReadRequest(**vars(options or ReadOptions()) | settings, labelled=labelled)
    if isinstance(source, Dataset | Graph):
        return check_label_type(_dataset(source, request, "the graph"), request, "the graph")
    name = "the table" if is_frame(source) else f"the {type(source).__name__}"
    if isinstance(source, str | PathLike):
        name, source = str(source), named.located(Path(source), named.GRAPH_NAMES)
    if request.layout in GROUP_LAYOUTS:
        from .groups import groups_of

        source, request = groups_of(source, request), replace(request, separator=None)
    dataset = check_label_type(_dataset(source, request, name), request, name)
    if dataset.columns and dataset.graph.split:
        dataset = _with_training_classes(dataset, request)
    announce(dataset := replace(dataset, **request.findings(name)))
    return dataset


def _with_training_classes(dataset: Dataset, request: ReadRequest) -> Dataset:
    """So that test labels decide nothing."""
    before, split = dataset.graph, dataset.graph.split
    assert split is not None
    graph = before.with_classes_from(torch.cat(split[:2]))
    if dropped := int(before.is_labelled.sum() - graph.is_labelled.sum()):
        request.note(
            f"no training row has several labels, so the task has one; {dropped:,} other rows with "
            "several are not scored"
        )
    elif before.class_names != graph.class_names:
        request.note("classes that no training or validation row has are not scored")
    return replace(dataset, graph=graph)


def _dataset(source: Any, request: ReadRequest, name: str) -> Dataset:
    format = isinstance(source, Path) and format_of(source, request, "graph", "table", "groups")
    if format and (read := format.graph or (None if format.table else format.groups)):
        request.details.append(format.title)
        with faults_of(source):
            found = read(source, request)
            if isinstance(found, list | dict):
                from .groups import as_hypergraph

                found = as_hypergraph(found)
            is_read = isinstance(found, Dataset) and (found.columns or format.name == "npz")
            return found if is_read else _dataset(found, request, str(source))
    if isinstance(source, Dataset | Graph):
        request.refuse_column_options(name)
        return source if isinstance(source, Dataset) else Dataset(source)
    if peer := convert.converter_for(source):
        if hasattr(peer, "read_graph"):
            return peer.read_graph(source, request)
        source = peer.read_hypergraph(source)
    if isinstance(source, NamedHypergraph):
        return _of_hypergraph(source, request, name)
    if format or is_frame(source):
        from .tables.reading import read_one_table

        return read_one_table(source, request)
    raise TypeError(f"the data is a {type(source).__name__}; expected a path, a table or a graph")


def _of_hypergraph(hypergraph: NamedHypergraph, options: ReadRequest, source: str) -> Dataset:
    """Where the nodes have attributes and no features, those are read as a table's columns."""
    if not hypergraph.incidence.num_nodes:
        raise ValueError(f"{source} has no nodes")
    attributes = hypergraph.node_attributes
    if not attributes or (hypergraph.features is not None and not options.columns()):
        options.refuse_column_options(source)
        return Dataset(hypergraph.to_graph())
    from .tables.building import attribute_table, read_attributes

    records = ((key, attributes.get(node, {})) for node, key in enumerate(hypergraph.node_ids))
    table = attribute_table(source, records, options)
    parts, about = read_attributes({"node": table}, options, source)
    return Dataset(hypergraph.to_graph(**parts), **about)
