"""What every predictor offers, and the checks and plumbing that they share."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..._io import store
from ..._io.files import Location
from ...incidence import Incidence
from .. import _checks
from ..features.counts import DISTINCT
from ..features.node_features import as_matrix
from ..features.snapshot import Snapshot
from ..groups import Groups
from ..log import Log
from .proposals import propose

KIND = "predictor"
MOST_SUGGESTIONS, MOST_COMPLETIONS = 100_000, 100_000_000
PROPOSALS = 40_000
_SCORES_AT_ONCE, _GROUPS_AT_ONCE, _SHORTLIST = 1 << 22, 1 << 16, 120


@dataclass(eq=False)
class Predictor:
    """The base of every predictor, yours included.

    A subclass is a dataclass whose fields are its options, in values that JSON holds. It defines
    `score_groups`, and may define `learn` and `score_nodes`. Those can use `log.rows`, the `Groups`
    that were fitted on, oldest first if `log.timed`, and `features`, a sparse matrix or None.
    `save` keeps these, the options and the arrays in `learned`, and nothing else.

    >>> class Popularity(Predictor):
    ...     def learn(self):
    ...         self.learned["degrees"] = self.log.rows.degrees()
    ...
    ...     def score_groups(self, groups):
    ...         return groups.matrix() @ self.learned["degrees"]
    >>> model = Popularity().fit(Incidence.from_groups([[0, 1], [1, 2], [1, 3]]))
    >>> model.complete(Incidence.from_groups([[0]]), k=1)[0].tolist()
    [[1]]
    """

    name: ClassVar[str]
    """By default that of the class."""
    uses_features: ClassVar[bool] = False

    seed: int = 0

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __post_init__(self) -> None:
        _checks.seed(self.seed)

    def learn(self) -> None:
        """Hook: puts arrays into `learned`."""

    def finish_learning(self) -> None:
        """Hook, before saving: adds to `learned` whatever was left until its first use."""

    def score_groups(self, groups: Groups) -> np.ndarray:
        """Hook: [groups], higher for a likelier one."""
        raise NotImplementedError(f"{self.name} must define score_groups")

    def score_nodes(self, partial: csr_array) -> np.ndarray | None:
        """Hook: [C, N], how well each node completes each row of the 0/1 matrix `partial`.

        Without it, `complete` calls `score_groups` on a shortlist of nodes near each group.
        """
        return None

    def fit(self, inc: Incidence, times: Any = None, *, features: Any = None) -> Self:
        """Learns from a log of groups, forgetting any earlier one.

        Args:
            times: one for each group, in any order. Repeated groups are evidence.
            features: [N, F], dense or sparse, for a predictor that `uses_features`.

        Returns:
            This predictor.
        """
        log = Log.of(inc, times)
        if not len(log.first_occurrences):
            raise ValueError("no group has two or more members, so there is nothing to learn from")
        if features is not None and not self.uses_features:
            raise ValueError(f"{self.name} takes no features; 'auto' and 'neural' do")
        fresh = replace(self)
        fresh._attach(log, None if features is None else as_matrix(features, inc.num_nodes), {})
        fresh.learn()
        self.__dict__ = fresh.__dict__
        return self

    def score(self, candidates: Incidence) -> Tensor:
        """One score for each group; higher is likelier."""
        return torch.from_numpy(self._scores(Groups.of(candidates, "candidates", self.num_nodes)))

    def complete(
        self, partial: Incidence, k: int = 10, *, new_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The likeliest missing members of each group, best first.

        Args:
            new_only: leaves out the nodes that would make a group that the log holds.

        Returns:
            Nodes and scores, [C, k]. Where too few other nodes exist, -1 and -inf fill the row.
        """
        groups = Groups.of(partial, "partial", self.num_nodes)
        k = _checks.integer("k", k, 1, MOST_COMPLETIONS // max(len(groups), 1))
        if not groups.sizes.all():
            raise ValueError(f"partial group {groups.sizes.argmin()} is empty; expected a member")
        nodes = torch.full((len(groups), k), -1)
        scores = torch.full((len(groups), k), -torch.inf, dtype=torch.float64)
        step = _SCORES_AT_ONCE // self.num_nodes + 1
        if type(self).score_nodes is Predictor.score_nodes:
            step = _GROUPS_AT_ONCE // max(k, _SHORTLIST) + 1
        for first in range(0, len(groups), step):
            rows = slice(first, first + step)
            found = self._completions(groups[rows], k, new_only)
            if new_only:
                found[1][self._snapshot.completed(groups[rows], found[0], DISTINCT) > 0] = -np.inf
            listed, values = map(torch.from_numpy, found)
            best = values.topk(min(k, values.shape[1]))
            scores[rows, : best.values.shape[1]] = best.values
            nodes[rows, : best.values.shape[1]] = listed.expand_as(values).gather(1, best.indices)
        return nodes.masked_fill_(scores == -torch.inf, -1), scores

    def suggest(
        self, k: int = 100, containing: Any = None, size: int | None = None, *, min_size: int = 2
    ) -> tuple[Incidence, Tensor]:
        """Up to `k` groups that the log does not hold, best first.

        Args:
            containing: a node or nodes that each must have.
            size, min_size: the number of members that each must have, or at least have. Without
                `size`, they have sizes that the log holds, if it holds any that large.

        Returns:
            The groups and their scores.
        """
        num_nodes, k = self.num_nodes, _checks.integer("k", k, 1, MOST_SUGGESTIONS)
        given = [] if containing is None else containing
        given = [given] if np.ndim(given) == 0 and not isinstance(given, set | frozenset) else given
        members = np.unique(_checks.integers("containing", given, 0, num_nodes - 1))
        smallest = _checks.integer("min_size", min_size, 2, num_nodes)
        smallest = max(smallest, len(members))
        sizes = np.unique(self.log.rows.sizes[self.log.rows.sizes >= smallest])
        if size is not None or not len(sizes):
            sizes = np.array(
                [_checks.integer("size", smallest if size is None else size, smallest, num_nodes)]
            )
        count = max(PROPOSALS // (8 if len(members) else min(sizes[0] // 5 + 1, 8)), 16 * k)
        pool = propose(self._snapshot, count, members, sizes)
        scores = self._scores(pool)
        best = np.argsort(-scores, kind="stable")[:k]
        return pool[best].incidence(), torch.from_numpy(scores[best])

    def save(self, folder: Location, names: Any = None) -> None:
        """Writes JSON and safetensors for `hyperlink.load`. `names`, one a node, go with them."""
        names = self.names if names is None else np.asarray(names)
        if names is not None and names.shape != (self.num_nodes,):
            raise ValueError(f"names has shape {list(names.shape)}; expected [{self.num_nodes}]")
        self.finish_learning()
        rows, features = self.log.rows, self.features
        arrays = {"offsets": rows.offsets, "members": rows.members}
        arrays |= {f"learned.{name}": array for name, array in self.learned.items()}
        settings = {"predictor": self.name, "options": asdict(self), "timed": self.log.timed}
        settings["num_nodes"] = rows.num_nodes
        if names is not None:
            arrays["names"] = names
        if features is not None:
            arrays |= {f"features.{part}": getattr(features, part) for part in _CSR_PARTS}
            settings["num_features"] = features.shape[1]
        store.save(folder, KIND, settings, arrays)

    def _restore(self, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        num_nodes, features = settings["num_nodes"], None
        if "num_features" in settings:
            parts = tuple(arrays[f"features.{part}"] for part in _CSR_PARTS)
            features = _checked_matrix(parts, (num_nodes, settings["num_features"]))
        parts = (np.ones(len(arrays["members"]), bool), arrays["members"], arrays["offsets"])
        rows = Groups.from_matrix(_checked_matrix(parts, (len(parts[2]) - 1, num_nodes)))
        learned = {k.removeprefix("learned."): v for k, v in arrays.items() if "learned." in k}
        self._attach(Log(rows, settings["timed"]), features, learned)
        self._names = arrays.get("names")
        return self

    def _attach(self, log: Log, features: csr_array | None, learned: dict[str, np.ndarray]) -> None:
        self.log, self.features, self.learned = log, features, learned

    @property
    def num_nodes(self) -> int:
        if not hasattr(self, "log"):
            raise ValueError(f"this {self.name} predictor is not fitted: call fit first")
        return self.log.rows.num_nodes

    @property
    def names(self) -> np.ndarray | None:
        """Those that a loaded predictor was saved with."""
        return getattr(self, "_names", None) if self.num_nodes else None

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.log)

    def _migrate(self, version: int) -> None:
        """After loading: brings `learned` from that format to the present one."""

    def _completions(
        self, partial: Groups, k: int, new_only: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Nodes [C or 1, width] and their scores [C, width]; -inf where one is no candidate."""
        if (scores := self.score_nodes(partial.matrix())) is not None:
            scores = np.array(scores, np.float64)
            scores[partial.owners, partial.members] = -np.inf
            return np.arange(self.num_nodes)[None], scores
        nodes, _ = self._snapshot.shortlist(partial, min(max(k, _SHORTLIST), self.num_nodes))
        scores, listed = np.full(nodes.shape, -np.inf), nodes >= 0
        scores[listed] = self._scores(partial[listed.nonzero()[0]].with_added(nodes[listed]))
        return nodes, scores

    def _scores(self, groups: Groups) -> np.ndarray:
        scores = np.array(self.score_groups(groups) if len(groups) else [], np.float64)
        if scores.shape != (len(groups),):
            raise ValueError(f"score_groups gave shape {scores.shape}; expected ({len(groups)},)")
        return scores


_CSR_PARTS = ("data", "indices", "indptr")


def _checked_matrix(parts: tuple[np.ndarray, ...], shape: tuple[int, int]) -> csr_array:
    matrix = csr_array(parts, shape)
    matrix.check_format(full_check=True)
    return matrix
