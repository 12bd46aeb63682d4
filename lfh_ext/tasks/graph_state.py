"""The part of a saved model that is its graph. Labels, times and the split are left out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..graph import Graph


def graph_state(graph: Graph) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = {
        "node_counts": graph.node_counts,
        "num_features": graph.features.shape[1],
        "edge_type_names": graph.edge_type_names,
    }
    plain = ("edge_type", "edge_weight", "ids", "measurements")
    arrays = {name: getattr(graph, name) for name in plain}
    arrays["edge_index"], values = graph.edge_index.int(), graph.features
    if values.layout != torch.strided:
        entries = values.to_sparse_coo().coalesce()
        arrays["places"], values = entries.indices().int(), entries.values()
    arrays["values"] = values.float() if values.dtype == torch.bfloat16 else values
    return settings, {name: value for name, value in arrays.items() if value is not None}


def graph_from_state(settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Graph:
    parts = {name: torch.from_numpy(array) for name, array in arrays.items() if name != "ids"}
    features, names = parts["values"], settings["edge_type_names"]
    if "places" in parts:
        shape = (sum(settings["node_counts"].values()), settings["num_features"])
        features = torch.sparse_coo_tensor(
            parts["places"].long(), features, shape, check_invariants=True, is_coalesced=True
        )
    return Graph(
        settings["node_counts"],
        features,
        parts["edge_index"].long(),
        parts.get("edge_type"),
        ids=arrays.get("ids"),
        measurements=parts.get("measurements"),
        edge_type_names=names and tuple(names),
        edge_weight=parts.get("edge_weight"),
    )
