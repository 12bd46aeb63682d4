"""A graph as a reader gives it back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from ..graph import NO_LABELS, Graph
from ..graph.blocks import as_matrix
from ..graph.weights import are_unequal
from ._input import counted, shown

if TYPE_CHECKING:
    from .tables.encoding import TableEncoding


@dataclass(frozen=True)
class Dataset:
    """A graph, with how it was read.

    Attributes:
        columns: each column's name, and how it was read.
        encoding: for tables, what puts further rows into the graph.
        rows: for tables of nodes, the node of each row of the labelled table, in the file's order.
        edge_time: [E], where the source has them; NaN for an edge without one.
        edge_split: [E], where an edge table has a split: 0 train, 1 val, 2 test, -1 none.
        label_name: the name of the label column.
        times_are_dates: whether the graph's `times` were dates, and so count milliseconds.
        origin: the source and its format.
        notices: what was guessed, or left unused.
    """

    graph: Graph
    columns: Sequence[tuple[str, str]] = ()
    encoding: "TableEncoding | None" = None
    rows: Tensor | None = None
    edge_time: Tensor | None = None
    edge_split: Tensor | None = None
    origin: str = "the graph"
    notices: Sequence[str] = ()
    label_name: str | None = None
    times_are_dates: bool = False

    @property
    def account(self) -> str:
        """How each column was read, a line for each; and then the notices."""
        names = [" ".join(name.split()) for name, _ in self.columns]
        width = min(max(map(len, names), default=0), 30)
        lines = zip(names, self.columns, strict=True)
        columns = [f"  {name:{width}}  {how}" for name, (_, how) in lines]
        return "\n".join([*columns, *(f"  note: {notice}" for notice in self.notices)])

    @property
    def summary(self) -> str:
        """What the commands say of it: its origin, its counts, one sample and the `account`."""
        graph = self.graph
        nodes = ", ".join(f"{count:,} {name}" for name, count in graph.node_counts.items())
        is_plain, edges = [*graph.node_counts] == ["node"], graph.edge_index.shape[1]
        nodes = counted(graph.num_nodes, "node") if is_plain else f"{nodes} nodes"
        is_weighted = graph.edge_weight is not None and are_unequal(graph.edge_weight)
        line = f"{self.origin}: {nodes}; {counted(edges, 'weighted ' * is_weighted + 'edge')}, "
        line += counted(graph.features.shape[1], "feature")
        if graph.values is not None and not self.label_name:
            line += "; the labels are numbers"
        if edges:
            source, target = map(shown, graph.ids_of(graph.edge_index[:, 0]))
            line += f"; one edge is {source} to {target}"
        return f"{line}\n{self.account}".rstrip()

    def check_learnable(self) -> None:
        """Raise a ValueError unless there are labels, and something that could tell them apart."""
        graph = self.graph
        if not graph.is_labelled.any():
            way = 'name their column with `label=`, or predict links with `task="link"`'
            raise ValueError(f"{NO_LABELS}; {way}" if self.columns else NO_LABELS)
        if graph.edge_index.shape[1]:
            return
        features = as_matrix(graph.features)
        if not features.shape[1] or not (features.max(axis=0) != features.min(axis=0)).sum():
            way = "; name columns to read with `link=`, `text=` or `category=`" * bool(self.columns)
            raise ValueError(
                "there are no links, and no features that differ between nodes, so there is "
                f"nothing to learn from{way}"
            )
