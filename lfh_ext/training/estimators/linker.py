"""Likely links for the rows of a table, or the nodes of a graph."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from torch import Tensor

from ..._io.files import Location
from ...data import is_frame
from ...tasks.link.linker import TOP, Linker
from ...tasks.link.splits import Protocol
from ...tasks.link.task import LinkPrediction
from ..run_folder import RunFolder
from .base import Estimator, as_folder
from .inputs import FittedColumns, as_rows


@dataclass(eq=False, repr=False, kw_only=True)
class LFHLinker(Estimator[Linker]):
    """Suggests the links that a table or a graph lacks.

    Attributes:
        source, target, time, weight: the columns of an edge list, as in `ReadOptions`.
        top: how many new links each source is given to each type of node.
        protocol: how links are hidden to score the model, as in `split_links`.
        trained_, metrics_: after `fit`, the `Linker`, and what metrics.json holds.

    >>> rows = [{"user": u, "item": f"{u % 3}-{u * i % 23}"} for u in range(60) for i in range(6)]
    >>> model = LFHLinker(source="user", target="item", top=3, epochs=2).fit(rows)
    >>> model.predict([{"user": "new", "item": "1-4"}])["target"].str[0].tolist()
    ['1', '1', '1']
    """

    _trained_class = Linker

    source: str | None = None
    target: str | None = None
    time: str | None = None
    weight: str | None = None
    top: int = TOP
    protocol: Protocol = "clean"

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        out: Location | RunFolder | None = None,
        overwrite: bool = False,
    ) -> Self:
        """It needs no labels. `out` is as for `LFHClassifier.fit`."""
        folder = as_folder(out, overwrite)
        task, layout = LinkPrediction(self.protocol, self.top), FittedColumns.of(X, self.label)
        return self._fit(task, as_rows(X), self._options(), layout, folder)

    def predict(self, X: Any = None) -> pd.DataFrame:
        """Each row's likeliest new links; by default every source's, as links.csv holds them."""
        return pd.DataFrame(self._trained.suggestions()) if X is None else self.answers(X)

    def _asked(self, X: Any) -> tuple[Linker, Tensor]:
        if X is not None and self._trained.reads_edges and is_frame(rows := as_rows(X)):
            return self._trained.including(rows)  # Several rows may ask about one source.
        return super()._asked(X)
