"""Which nodes belong to which hyperedges."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling, is_exporting

from ._rows import LIMIT, Rows, compress, uncompressed
from ._torch_private import (
    GetAttrKey,
    in_jit_trace,
    is_observed,
    is_recorded,
    register_pytree_node,
    unobserved,
    without_wrappers,
)

if TYPE_CHECKING:
    import scipy.sparse

Value = TypeVar("Value")


class _Cache(dict[Hashable, Any]):
    """What has been derived from an `Incidence`, and in `of_transpose`, from its `T`."""

    __slots__ = ("__weakref__", "of_transpose", "rows")
    of: ClassVar[WeakValueDictionary[int, "_Cache"]] = WeakValueDictionary()
    """By the `id` of the buffer of the order by node."""

    def __init__(self, by_node: Rows, by_edge: Rows) -> None:
        self.rows = by_node, by_edge
        self.of_transpose: dict[Hashable, Any] = {}
        _Cache.of[id(by_node.packed)] = self

    def pair(self) -> tuple[dict[Hashable, Any], ...]:
        return self, self.of_transpose


class Incidence:
    """The structure of a hypergraph: immutable, validated once, and compressed in both orders.

    Args:
        hyperedge_index: integers [2, nnz], nodes in row 0 and hyperedges in row 1, in any order.
            Every per-incidence tensor follows the order of its columns. It is copied.
        num_nodes, num_edges: by default one more than the largest id.

    Example:
        >>> Incidence(torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]])).to_groups()
        [[0, 1], [1, 2]]
    """

    __slots__ = ("__weakref__", "_by_edge", "_by_node", "_caches")
    _by_node: Rows
    _by_edge: Rows
    _caches: tuple[dict[Hashable, Any], ...] | None
    """What `_cached` holds for this direction, and for `T`."""

    def __init__(
        self,
        hyperedge_index: Tensor | np.ndarray,
        num_nodes: int | None = None,
        num_edges: int | None = None,
    ) -> None:
        index = _checked_index(hyperedge_index)
        if is_dynamo_compiling() and not is_exporting():
            torch.compiler.disable(Incidence.__init__)(self, index, num_nodes, num_edges)
            return
        plain = None if is_recorded() else without_wrappers(index)
        if plain is None:
            index = index.long()
            counts = _recorded_count(num_nodes, index[0]), _recorded_count(num_edges, index[1])
            self._by_node, self._by_edge = uncompressed(index, *counts)
            self._caches = None
            return
        with unobserved():
            plain = plain.resolve_neg().long().contiguous()
            self._by_node, self._by_edge = rows = compress(
                plain,
                _count("num_nodes", num_nodes, plain, 0),
                _count("num_edges", num_edges, plain, 1),
            )
        self._caches = _Cache(*rows).pair()

    @classmethod
    def from_groups(
        cls, groups: Iterable[Iterable[int]], num_nodes: int | None = None
    ) -> "Incidence":
        """One hyperedge for each group.

        Args:
            groups: lists of node ids.
            num_nodes: by default one more than the largest id.

        Returns:
            An `Incidence` whose incidences are in the order given.
        """
        try:
            listed = [list(group) for group in groups]
            members = np.fromiter(map(operator.index, chain.from_iterable(listed)), np.int64)
        except TypeError as error:
            raise TypeError(
                f"groups must be lists of integer node ids: {error}; "
                "for groups of names use lfh_ext.data.read_groups(groups)"
            ) from None
        except OverflowError:
            raise ValueError(f"groups hold a node id above the limit of {LIMIT:,}") from None
        edges = np.repeat(np.arange(len(listed)), [len(group) for group in listed])
        return cls(np.stack([members, edges]), num_nodes, len(listed))

    @classmethod
    def from_sparse(cls, matrix: "Tensor | scipy.sparse.sparray") -> tuple["Incidence", Tensor]:
        """Read a sparse matrix. Every stored entry is an incidence, zeros included.

        Args:
            matrix: of torch or scipy, [nodes, hyperedges]. Torch adds repeated entries up.

        Returns:
            The `Incidence`, and its weights [nnz].
        """
        if isinstance(matrix, Tensor) and matrix.layout != torch.strided:
            entries = matrix.to_sparse_coo().coalesce()
            index, weight = entries.indices(), entries.values()
        elif hasattr(matrix, "tocoo"):
            entries = matrix.tocoo()
            index, weight = torch.tensor(np.stack(entries.coords)), torch.tensor(entries.data)
        else:
            raise TypeError(f"matrix is a dense {type(matrix).__name__}; expected a sparse matrix")
        if matrix.ndim != 2 or weight.dim() != 1:
            raise ValueError(f"matrix has shape {list(matrix.shape)}; expected [nodes, hyperedges]")
        return cls(index, *matrix.shape), weight if weight.is_floating_point() else weight.float()

    @classmethod
    def batch(cls, parts: Sequence["Incidence"]) -> "Incidence":
        """Put hypergraphs side by side.

        Args:
            parts: one or more, on one device.

        Returns:
            An `Incidence` whose nodes, hyperedges and incidences keep the parts' order.
        """
        if not all(isinstance(part, Incidence) for part in parts):
            raise TypeError(f"parts hold {[type(p).__name__ for p in parts]}; expected Incidences")
        devices = {str(part.device) for part in parts}
        if len(devices) != 1:
            raise ValueError(f"parts are on {sorted(devices)}; expected one or more, on one device")
        # The parts of a data set are joined again in every epoch.
        indices = [part._cached("index", lambda p=part: p.hyperedge_index.int()) for part in parts]
        nodes = [0, *accumulate(part.num_nodes for part in parts)]
        edges = [0, *accumulate(part.num_edges for part in parts)]
        index = torch.cat(indices, dim=1).long()
        firsts = index.new_tensor([nodes[:-1], edges[:-1]])
        lengths = index.new_tensor([part.nnz for part in parts])
        shifts = firsts.repeat_interleave(lengths, dim=1, output_size=index.shape[1])
        return cls(index + shifts, nodes[-1], edges[-1])

    @property
    def num_nodes(self) -> int:
        """N, isolated nodes included."""
        return self._by_node.num_rows

    @property
    def num_edges(self) -> int:
        """M, the number of hyperedges, empty ones included."""
        return self._by_edge.num_rows

    @property
    def nnz(self) -> int:
        """The number of incidences."""
        return self._by_node.nnz

    @property
    def device(self) -> torch.device:
        """Where the structure is."""
        return self._by_node.packed.device

    @property
    def T(self) -> "Incidence":
        """Nodes and hyperedges swapped. Nothing is copied."""
        caches = None if is_dynamo_compiling() else self._caches
        return Incidence._of(self._by_edge, self._by_node, caches and caches[::-1])

    @staticmethod
    def _of(by_node: Rows, by_edge: Rows, caches: Any = None) -> "Incidence":
        inc = object.__new__(Incidence)
        inc._by_node, inc._by_edge, inc._caches = by_node, by_edge, caches
        return inc

    @staticmethod
    def _trusted(by_node: Rows, by_edge: Rows) -> "Incidence":
        """From orders that the package has laid out itself."""
        if is_observed():
            return Incidence._of(by_node, by_edge)
        return Incidence._of(by_node, by_edge, _Cache(by_node, by_edge).pair())

    @staticmethod
    def _verified(by_node: Rows, by_edge: Rows) -> "Incidence":
        """From orders that crossed torch's dispatcher, where anybody could have made them up."""
        for first, second in ((by_node, by_edge), (by_edge, by_node)):
            cache = _Cache.of.get(id(first.packed))
            if cache is not None and cache.rows[1].packed is second.packed:
                # A compiled CUDA graph must not leave tensors of its memory pool in a cache.
                inc = Incidence._of(*cache.rows, cache.pair() if first.packed.is_cpu else None)
                return inc if first is by_node else inc.T
        inc = Incidence._of(by_node, by_edge)
        if by_node.packed.is_cuda and torch.cuda.is_current_stream_capturing():
            return inc  # Copies of what the run before the capture was given.
        return Incidence(inc.hyperedge_index, inc.num_nodes, inc.num_edges)

    def _cached(self, key: Hashable, build: Callable[..., Value], *args: Any) -> Value:
        """`build(*args)`, computed once for each key. Nobody may change it."""
        if is_dynamo_compiling() or self._caches is None:
            return build(*args)
        cache = self._caches[0]
        if key in cache:
            return cache[key]
        if is_observed():
            return build(*args)
        # A tensor made in inference mode could not be used in later training.
        with torch.inference_mode(False), torch.no_grad():
            value = build(*args)
        # While a CUDA graph is captured, nothing is computed yet.
        if not (self._by_node.packed.is_cuda and torch.cuda.is_current_stream_capturing()):
            cache[key] = value
        return value

    @property
    def hyperedge_index(self) -> Tensor:
        """A fresh int64 copy of the index [2, nnz], in its original order."""
        if not self._by_node.compressed:
            return torch.stack([self._by_node.packed, self._by_edge.packed])
        if is_dynamo_compiling() or is_recorded():
            return self._index()
        with unobserved():
            return self._index()

    def _index(self) -> Tensor:
        ids = [
            torch.empty_like(rows.columns()).scatter(0, rows.positions().long(), rows.columns())
            for rows in (self._by_edge, self._by_node)
        ]
        return torch.stack(ids).long()

    def to(self, device: torch.device | str | int) -> "Incidence":
        """The same structure on `device`; itself if it is there already."""
        if torch.empty(0, device=device).device == self.device:
            return self
        return Incidence(self.hyperedge_index.to(device), self.num_nodes, self.num_edges)

    def to_groups(self) -> list[list[int]]:
        """Each hyperedge's nodes, in the index's order."""
        members = self._by_edge.columns().tolist()
        return [members[begin:end] for begin, end in pairwise(self._by_edge.offsets().tolist())]

    def to_sparse(self, weight: Tensor | None = None) -> Tensor:
        """A coalesced torch COO matrix [nodes, hyperedges]; repeated incidences add up."""
        shape = (self.num_nodes, self.num_edges)
        values = self._vector("weight", weight, self.nnz)
        matrix = torch.sparse_coo_tensor(
            self.hyperedge_index, values, shape, check_invariants=False
        )
        return matrix.coalesce()

    def to_scipy(self, weight: Tensor | None = None) -> "scipy.sparse.coo_array":
        """A scipy COO array [nodes, hyperedges], with entries in the index's order."""
        from scipy.sparse import coo_array

        values = self._vector("weight", weight, self.nnz).detach().cpu()
        values = values.to(torch.promote_types(values.dtype, torch.float32), copy=True)
        nodes, edges = self.hyperedge_index.cpu().numpy()
        return coo_array((values.numpy(), (nodes, edges)), shape=(self.num_nodes, self.num_edges))

    def node_degrees(
        self, weight: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Eq. 1: each node's sum of `weight` times `edge_weight`.

        Args:
            weight, edge_weight: [nnz] and [M]; 1 by default.

        Returns:
            [N].
        """
        rows = self._by_node
        terms: Any = None if weight is None else self._vector("weight", weight, self.nnz)
        if edge_weight is not None:
            edge_weight = self._vector("edge_weight", edge_weight, self.num_edges)
            of_edges = edge_weight[self.hyperedge_index[1]]
            terms = of_edges if terms is None else terms * of_edges
        if terms is None and rows.compressed:
            offsets = rows.offsets()
            return (offsets[1:] - offsets[:-1]).to(torch.get_default_dtype())
        if terms is None:
            terms = torch.ones_like(rows.packed, dtype=torch.get_default_dtype())
        wide = terms.to(torch.promote_types(terms.dtype, torch.float32))
        if terms.is_cuda and not is_observed():
            # Unlike index_add, this adds in a fixed order on a GPU.
            in_order = wide[rows.positions()]
            degrees = torch.segment_reduce(in_order, "sum", offsets=rows.offsets(), unsafe=True)
        else:
            degrees = wide.new_zeros(self.num_nodes).scatter_add(0, self.hyperedge_index[0], wide)
        return degrees.to(terms.dtype) if terms.is_floating_point() else degrees

    def edge_degrees(self, weight: Tensor | None = None) -> Tensor:
        """Eq. 2: each hyperedge's sum of `weight` [nnz], which defaults to 1."""
        return self.T.node_degrees(weight)

    def _vector(self, name: str, values: Tensor | None, length: int) -> Tensor:
        if values is None:
            return torch.ones(length, device=self.device)
        if not isinstance(values, Tensor):
            raise TypeError(f"{name} is a {type(values).__name__}; expected a tensor")
        if values.shape != (length,) or values.device != self.device:
            raise ValueError(
                f"{name} has shape {list(values.shape)} on {values.device}; "
                f"expected [{length}] on {self.device}"
            )
        return values

    def __reduce__(self) -> tuple[type, tuple[Tensor, int, int]]:
        # Built anew on loading, so a damaged file cannot hand the kernels a bad structure.
        return Incidence, (self.hyperedge_index, self.num_nodes, self.num_edges)

    def __repr__(self) -> str:
        return (
            f"Incidence(num_nodes={self.num_nodes}, num_edges={self.num_edges}, nnz={self.nnz}, "
            f"device='{self.device}')"
        )


def _from_leaves(leaves: Iterable[Any], counts: tuple[int, int]) -> Any:
    (index,) = leaves
    if not isinstance(index, Tensor) or index.is_floating_point() or index.dim() != 2:
        return index  # `tree_map` has put something else in its place.
    if is_dynamo_compiling():
        return Incidence._of(*uncompressed(index, *counts))
    return Incidence(index, *counts)


torch.serialization.add_safe_globals([Incidence])
# So that it can be an input of an exported program, which sees its index.
register_pytree_node(
    Incidence,
    lambda inc: ([inc.hyperedge_index], (inc.num_nodes, inc.num_edges)),
    _from_leaves,
    serialized_type_name="lfh_ext.Incidence",
    to_dumpable_context=list,
    from_dumpable_context=tuple,
    flatten_with_keys_fn=lambda inc: (
        [(GetAttrKey("hyperedge_index"), inc.hyperedge_index)],
        (inc.num_nodes, inc.num_edges),
    ),
)


def _checked_index(index: Tensor | np.ndarray) -> Tensor:
    if not isinstance(index, (Tensor, np.ndarray)):
        raise TypeError(f"hyperedge_index is a {type(index).__name__}; expected a tensor [2, nnz]")
    if index.ndim != 2 or index.shape[0] != 2:
        raise ValueError(f"hyperedge_index has shape {list(index.shape)}; expected [2, nnz]")
    if not is_recorded() and index.shape[1] > LIMIT:
        raise ValueError(f"hyperedge_index has {index.shape[1]:,} columns; the limit is {LIMIT:,}")
    if isinstance(index, np.ndarray):
        if index.dtype.kind in "iu":
            return torch.from_numpy(index.astype(np.int64, order="C"))
    elif index.layout != torch.strided:
        raise TypeError("hyperedge_index is sparse; use Incidence.from_sparse for a matrix")
    elif not (index.is_floating_point() or index.is_complex() or index.dtype == torch.bool):
        return index
    raise TypeError(f"hyperedge_index has dtype {index.dtype}; expected integers")


def _recorded_count(given: Any, ids: Tensor) -> Any:
    """A count that a recorded graph works out again for each index that it is run on."""
    if given is not None:
        return given
    count = torch.cat([ids + 1, ids.new_zeros(1)]).max()
    return count if in_jit_trace() else count.item()


def _count(name: str, given: int | None, index: Tensor, row: int) -> int:
    if given is None:
        given = max(int(index[row].max()) + 1, 0) if index.shape[1] else 0
    try:
        count = operator.index(given)
    except TypeError:
        raise TypeError(f"{name} is {given!r}; expected an integer") from None
    if not 0 <= count <= LIMIT:
        raise ValueError(f"{name} is {count}; expected 0 to {LIMIT:,}")
    return count
