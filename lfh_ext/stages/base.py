"""What a stage is, and what it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from .._indices import sampled
from ..encoding.components import principal_components
from .family import Family, balancing_weights, class_shares
from .query import Query

_COMPONENTS, _ROWS_FOR_COMPONENTS = 128, 2**14
UNFITTED = torch.empty(0)
"""The default of a field that `Stage.refitted` fills."""


@dataclass(frozen=True, eq=False)
class Training:
    """What a stage learns from. Validation labels may select, and must not be passed on to a node.

    Attributes:
        query: all nodes of one predicted type, in the training graph.
        train, val: sorted rows of it.
        train_labels, val_labels: classes [n], 0 and 1 [n, C], or numbers [n] in standard units.
        num_classes: the columns of the logits; 1 for numbers.
        train_times: where the split is by time, the training rows'.
        is_table, feature_groups: whether the rows are a table's, and then each of its columns in
            the graph's features.
    """

    query: Query
    train: Tensor
    val: Tensor
    train_labels: Tensor
    val_labels: Tensor
    num_classes: int
    seed: int = 0
    train_times: Tensor | None = None
    is_table: bool = False
    feature_groups: Sequence[range] = ()

    @property
    def family(self) -> Family:
        return Family.of(self.train_labels)

    @property
    def is_multilabel(self) -> bool:
        return self.train_labels.dim() == 2

    @property
    def labels_per_class(self) -> float:
        return len(self.train) / self.num_classes

    @property
    def types_with_features(self) -> list[int]:
        return [t for t, scales in enumerate(self.query.encoder.scales) if len(scales.columns)]

    @cached_property
    def is_unlabelled(self) -> Tensor:
        """[n]: all but the training nodes."""
        return torch.ones_like(self.query.rows, dtype=torch.bool).index_fill(0, self.train, False)

    @cached_property
    def base_logits(self) -> Tensor:
        """[C]: the answer without any evidence. Classes weigh alike; several labels do not."""
        if not self.is_multilabel:
            return torch.zeros(self.num_classes)
        return ((self.train_labels.sum(0) + 0.5) / (len(self.train) + 1)).logit()

    @cached_property
    def components(self) -> Tensor:
        """For `Query.projected`: onto the leading principal components, centred."""
        rows = replace(self.query, rows=sampled(self.query.rows, _ROWS_FOR_COMPONENTS)).paths
        axes = principal_components(rows.matmul, rows.T.matmul, rows.shape[1], _COMPONENTS)[0]
        return torch.cat([axes, -rows.mean(0, keepdim=True) @ axes])

    def targets(self, labels: Tensor) -> Tensor:
        """Labels as rows of 0 and 1, or as a column of numbers."""
        return self.family.targets(labels, self.num_classes)

    def weights(self, labels: Tensor) -> Tensor:
        """[n], 1 on average, under which classes weigh alike."""
        return balancing_weights(labels, class_shares(self.train_labels, self.num_classes))


class MemberTable(NamedTuple):
    """The members of one type of hyperedge, for each node of a query.

    Attributes:
        share: this type's share of the stage's opinion.
        nodes, coefficients: [n, k], by their numbers in the graph. A non-member has coefficient 0.
    """

    type_name: str
    share: float
    nodes: Tensor
    coefficients: Tensor


class Messages(NamedTuple):
    """For one node, and each of the k members of its hyperedges in the order of `Stage.members`.

    Attributes:
        said: [k, C], the member's label or scores.
        without: [k, C], the stage's opinion if that member had said nothing.
    """

    said: Tensor
    without: Tensor


@dataclass(frozen=True, eq=False)
class Stage(ABC):
    """Gives an opinion of each node's label. A subclass is a frozen dataclass, and its fields are
    saved: tensors, tuples of tensors, or what JSON holds.

    Attributes:
        name: in `Architecture.stages`, metrics and saved models.
        title: for people to read.
        gives_probabilities: whether its logits are calibrated as they come.
        learns_hyperedges: whether its `members` belong to the learned hypergraph.
        reads_numbers: whether it serves a regression too.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    gives_probabilities: ClassVar[bool] = False
    learns_hyperedges: ClassVar[bool] = False
    reads_numbers: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterable[Self]:
        """Yields variants, of which validation keeps at most one.

        Args:
            logits: [n, C], the answer so far for `data.query`: calibrated, classes weighing alike.
        """

    @abstractmethod
    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        """Its own logits [n, C], with a row of NaN for a node of which it has no opinion."""

    def refitted(self, data: Training, logits: Tensor) -> Self | None:
        """The same variant for further labels, or None if it no longer applies. `data` has no
        validation rows, so a stage whose `fit` reads them must say how it keeps its choices."""
        return next(iter(self.fit(data, logits)), None)

    @classmethod
    def usual_weight(cls, data: Training) -> float:
        """Its share of the answer, unless validation shows another to be better."""
        return 0.0

    def members(self, query: Query) -> list[MemberTable]:
        """The hyperedges through which other nodes reach these, if any."""
        return []

    def messages(self, query: Query, logits: Tensor) -> Messages:
        """For a query of one node, if it has `members`."""
        raise NotImplementedError
