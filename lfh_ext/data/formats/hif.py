"""Reads and writes the Hypergraph Interchange Format. The structs below are its schema."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from ..._io.files import Location, atomic_file
from .._input import faults_of, read_text
from ..hypergraph import NamedHypergraph
from ..options import ReadRequest
from ..records import Record, from_records, to_records

_Id = str | int | Annotated[float, msgspec.Meta(multiple_of=1)]
"""JSON Schema counts 1.0 as an integer."""
_DIRECTIONS: dict[Any, int] = {"head": 1, "tail": -1, UNSET: 0}


class _Item(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, gc=False):
    weight: float | UnsetType = UNSET
    attrs: dict[str, Any] | UnsetType = UNSET

    def record(self, *ids: Any, direction: Any = UNSET) -> Record:
        key = tuple(int(given) if isinstance(given, float) else given for given in ids)
        weight, side = None if self.weight is UNSET else self.weight, _DIRECTIONS[direction]
        return Record(key if len(key) > 1 else key[0], weight, self.attrs or None, side)


class _Node(_Item):
    node: _Id


class _Edge(_Item):
    edge: _Id


class _Incidence(_Item):
    edge: _Id
    node: _Id
    direction: Literal["head", "tail"] | UnsetType = UNSET


class _Document(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, rename="kebab"):
    network_type: Literal["undirected", "directed", "asc"] | UnsetType = UNSET
    metadata: dict[str, Any] = {}
    nodes: list[_Node] = []
    edges: list[_Edge] = []
    incidences: list[_Incidence]


def read_hif(path: Location, encoding: str | None = None) -> NamedHypergraph:
    """Read a HIF file. One that the schema does not allow is refused with the reason.

    Args:
        path: plain or gzipped.
        encoding: of the text; by default UTF-8.

    Returns:
        All that the file holds.
    """
    with faults_of(path):
        try:
            document = msgspec.json.decode(read_text(Path(path), encoding), type=_Document)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"it is not valid HIF: {error}") from None
        return from_records(
            [node.record(node.node) for node in document.nodes],
            [edge.record(edge.edge) for edge in document.edges],
            [i.record(i.node, i.edge, direction=i.direction) for i in document.incidences],
            network_type=document.network_type or None,
            metadata=document.metadata,
        )


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph | dict[str, list[Any]]:
    """HIF, or a plain object that has a list of names for each group."""
    with suppress(msgspec.DecodeError, RecursionError):
        content = read_text(path, request.encoding)
        groups = msgspec.json.decode(content, type=dict[str, list[str | int]])
        if any(groups.values()) and "incidences" not in groups:
            request.details[-1] = "JSON, a list for each group"
            return groups
    return read_hif(path, request.encoding)


def write_hif(hypergraph: NamedHypergraph, path: Location) -> None:
    """Write a HIF file, atomically.

    Args:
        hypergraph: an id that is neither text nor an integer is written as text.
        path: replaced if it exists.
    """
    nodes, edges, incidences = to_records(hypergraph)
    directions = {number: name for name, number in _DIRECTIONS.items()}
    document = _Document(
        network_type=hypergraph.network_type or UNSET,  # type: ignore[arg-type]
        metadata=hypergraph.metadata,
        nodes=[_Node(_id(record.key), **_rest(record)) for record in nodes],
        edges=[_Edge(_id(record.key), **_rest(record)) for record in edges],
        incidences=[
            _Incidence(_id(r.key[1]), _id(r.key[0]), directions[r.direction], **_rest(r))
            for r in incidences
        ],
    )
    content = msgspec.json.encode(document, enc_hook=_plain)
    with atomic_file(path) as staged:
        staged.write_bytes(content + b"\n")


def _id(given: Any) -> str | int:
    given = given.item() if hasattr(given, "item") else given
    return given if type(given) in (str, int) else str(given)


def _rest(record: Record) -> dict[str, Any]:
    if record.weight is not None and record.weight - record.weight != 0:
        raise ValueError(f"the weight of {record.key!r} is {record.weight}; HIF needs it finite")
    weight = UNSET if record.weight is None else record.weight
    return {"weight": weight, "attrs": record.attributes or UNSET}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
