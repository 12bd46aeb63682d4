"""Reads GraphML, GEXF and GML, through networkx, which torch installs."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx

from .._input import read_bytes
from ..options import ReadRequest


def _parse_gml(stream: io.BytesIO) -> Any:
    """networkx writes a node's name as its label, and others leave labels out or repeat them."""
    network = networkx.parse_gml(stream.read().decode("utf-8-sig"), label=None)
    names = networkx.get_node_attributes(network, "label")
    if len(set(names.values())) < len(network):
        return network
    for node in network:
        del network.nodes[node]["label"]
    return networkx.relabel_nodes(network, names)


def _read(title: str, read: Callable[[io.BytesIO], Any], path: Path, request: ReadRequest) -> Any:
    content = read_bytes(path)
    if b"<hyperedge" in content:
        way = "which networkx does not read; save it as HIF"
        raise ValueError(f"it has GraphML's hyperedges, {way}")
    try:
        network = read(io.BytesIO(content))
    except Exception as error:  # networkx raises whatever a damaged file leads it to.
        raise ValueError(f"it is not valid {title}: {error}") from None
    for _, attributes in network.nodes(data=True):
        for name in ("viz", "graphics"):  # How it was drawn.
            attributes.pop(name, None)
    return network


read_graph = partial(_read, "GraphML", networkx.read_graphml)
read_gexf_graph = partial(_read, "GEXF", networkx.read_gexf)
read_gml_graph = partial(_read, "GML", _parse_gml)
