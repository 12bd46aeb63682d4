"""DHG's hypergraphs. DHG has no place for ids, so they are set as attributes of its object."""

from collections import Counter
from typing import Any

import numpy as np
import torch

from ...incidence import Incidence
from ..hypergraph import NamedHypergraph


def read_hypergraph(source: Any) -> NamedHypergraph:
    if not hasattr(source, "num_v"):
        raise TypeError(f"the data is a {type(source).__name__}; expected a dhg.Hypergraph")
    groups, weights = source.e
    inc = Incidence.from_groups(groups, source.num_v)
    # Ids and incidence weights hold only while the hyperedges are those that `to_dhg` made.
    is_unchanged = getattr(source, "converted_groups", None) == groups
    return NamedHypergraph(
        inc,
        getattr(source, "node_ids", np.arange(inc.num_nodes)),
        source.edge_ids if is_unchanged else np.arange(inc.num_edges),
        weight=source.incidence_weight if is_unchanged else None,
        node_weight=_unless_ones(getattr(source, "v_weight", [])),
        edge_weight=_unless_ones(weights),
    )


def to_dhg(hypergraph: NamedHypergraph) -> Any:
    """Convert to DHG.

    Args:
        hypergraph: DHG would merge equal hyperedges, so each repeat goes to a group of its own.

    Returns:
        A `dhg.Hypergraph`, with the ids as `node_ids` and `edge_ids`.
    """
    import dhg

    inc, edge_weight = hypergraph.incidence, hypergraph.edge_weight
    groups = [tuple(sorted(group)) for group in inc.to_groups()]
    seen: Counter[tuple[int, ...]] = Counter()
    by_repeat: dict[int, list[int]] = {}
    for edge, group in enumerate(groups):
        by_repeat.setdefault(seen[group], []).append(edge)
        seen[group] += 1
    node_weights = None if hypergraph.node_weight is None else hypergraph.node_weight.tolist()
    result = dhg.Hypergraph(inc.num_nodes, v_weight=node_weights)
    for repeat, edges in by_repeat.items():
        weights = None if edge_weight is None else edge_weight[edges].tolist()
        name = f"repeat{repeat}" if repeat else "main"
        result.add_hyperedges([groups[edge] for edge in edges], weights, group_name=name)
    order = np.array([edge for edges in by_repeat.values() for edge in edges], np.int64)
    nodes, owners = inc.hyperedge_index.cpu().numpy()
    places = np.lexsort((nodes, order.argsort()[owners]))
    result.node_ids, result.edge_ids = hypergraph.node_ids, hypergraph.edge_ids[order]
    result.incidence_weight = None if hypergraph.weight is None else hypergraph.weight[places]
    result.converted_groups = list(result.e[0])
    return result


def _unless_ones(weights: list[float]) -> torch.Tensor | None:
    return torch.tensor(weights, dtype=torch.float64) if any(w != 1 for w in weights) else None
