"""What a model reads of each node, column by column."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from ..trained import Trained

_DAY_ZERO = np.datetime64("1899-12-30")
"""Dates are features as spreadsheets count them."""
_MOST_NAMED = 20


class InputColumn(NamedTuple):
    """A column of a table; or for a graph, the nodes' own features or one relation.

    Attributes:
        features, relation: what it fills: columns of the graph's features, or a relation into the
            nodes' type.
        is_own: False for links that other rows' cells make, such as being cited.
    """

    name: str
    features: range = range(0)
    relation: int | None = None
    is_own: bool = True


def link_matrices(trained: Trained, node_type: int) -> dict[int, csr_array]:
    """For each relation into the type, [its nodes, their sources] of the links' weights, or 1."""
    relations = trained.inputs.relations
    return {
        number: csr_array(relations.incidences[number].to_scipy(relations.weights[number]).T)
        for number in relations.schema.into(node_type)
    }


def input_columns(trained: Trained, node_type: int) -> list[InputColumn]:
    """Under the user's names, where there are any."""
    graph, table, schema = trained.graph, trained.table, trained.model.encoder.schema
    types, columns = list(graph.node_counts), []
    if table is not None:
        columns = [InputColumn(*one) for one in table.feature_columns(types[node_type]).items()]
    elif len(trained.model.encoder.scales[node_type].columns):
        columns = [InputColumn("own features", range(graph.features.shape[1]))]
    for number in schema.into(node_type):
        source, _, edge_type, is_implied = schema.relations[number]
        name = graph.edge_type_names[edge_type] if graph.edge_type_names else None
        has_twin = schema.relations[number]._replace(implied=not is_implied) in schema.relations
        if table is None or name is None:
            similar = sum(schema.relations[r].source == source for r in schema.into(node_type))
            detail = f" ({name or edge_type})" if similar > 1 + has_twin else ""
            name = f"links to {types[source]}{detail}"
        is_incoming = has_twin and not is_implied
        is_own = table is None or not is_incoming
        columns.append(InputColumn(name + " (incoming)" * is_incoming, range(0), number, is_own))
    return columns


def cell_text(trained: Any, node: int, column: InputColumn) -> str:
    """What a `NodePredictor` read of a node's cell. A text is the words of it that it knows."""
    graph, copy = trained.graph, trained.copies(torch.tensor([node]))
    if column.relation is not None:
        linked = copy.batch.links[column.relation].nodes[:_MOST_NAMED]
        first = graph.starts[trained.model.encoder.schema.relations[column.relation].source]
        return "; ".join(map(str, graph.ids_of(linked + first)))
    if trained.table is None:
        return ""
    type_name = list(graph.node_counts)[copy.node_type]
    tables = (table for table in trained.table.tables if table.type == type_name)
    read = next(one for table in tables for one in table.columns if one.name == column.name)
    cells = copy.batch.features.toarray()[0, column.features]
    if read.values:
        named = (read.values[place] for place in np.flatnonzero(cells)[:_MOST_NAMED])
        return (" " if read.kind == "text" else "; ").join(named)
    if read.kind == "vector" or (read.marks_gaps and cells[-1]):
        return ""
    if read.kind == "date":
        return str(_DAY_ZERO + np.timedelta64(int(cells[0]), "D"))
    return f"{cells[0]:.7g}"
