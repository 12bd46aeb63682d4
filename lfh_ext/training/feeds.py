"""What the loop trains on: the whole graph at once, or sampled mini-batches of it."""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..encoding import Inputs
from ..models import LFH
from ..nn import Candidates
from ..sampling import places
from . import processes
from .inference import fuse
from .objective import Batch, Examples
from .schedule import Schedule

_MOST_VALIDATED = 10_000
"""Between epochs. The reported scores are of all validation examples."""


class Feed(Protocol):
    steps: int
    """Batches in an epoch."""

    def refresh(self, model: LFH) -> None:
        """Searches for candidates with the model, which is in evaluation mode."""

    def training(self) -> Iterable[Batch]: ...

    def validation(self) -> Iterable[Batch]: ...


def feed_for(
    model: LFH, inputs: Inputs, train: Examples, val: Examples, schedule: Schedule
) -> Feed:
    if schedule.batch_size is not None:
        return SampledFeed(model, inputs, train, val, schedule)
    if model.device.type == "cpu" and _hops_of(model) is not None:
        return PrunedFeed(model, inputs, train, val)
    return WholeFeed(model, inputs, train, val)


class WholeFeed:
    """The whole graph as one batch, held on the device, so that nothing returns to the host."""

    steps = 1

    def __init__(self, model: LFH, inputs: Inputs, train: Examples, val: Examples) -> None:
        self._search, rows = None, torch.arange(inputs.relations.num_nodes)
        if model.layers:
            self._search = model.search_for(inputs.relations, _nodes_of(train, val))
            rows = self._search.masters.nodes.cpu()
        self._inputs = inputs.to(model.device)
        self._candidates: Candidates | None = None
        self._train, self._val = (_among(rows, part).to(model.device) for part in (train, val))

    @torch.no_grad()
    def refresh(self, model: LFH) -> None:
        if self._search is not None:
            self._candidates = found = model.find_candidates(
                model.fusion(self._inputs), self._search
            )
            # Built now, since an epoch that a GPU replays may not wait for their validation.
            found.incidence, found.present, found.own  # noqa: B018

    def training(self) -> Iterable[Batch]:
        return [Batch(self._inputs, self._candidates, self._train)]

    def validation(self) -> Iterable[Batch]:
        return [Batch(self._inputs, self._candidates, self._val)]


class SampledFeed:
    """The graph stays on the CPU. Each batch is shared out among the processes."""

    def __init__(
        self, model: LFH, inputs: Inputs, train: Examples, val: Examples, schedule: Schedule
    ) -> None:
        hops = _hops_of(model)
        if hops is None:
            raise ValueError("for mini-batches, the fusion module needs an attribute `num_layers`")
        assert schedule.batch_size is not None
        self._size, self._fanout = max(schedule.batch_size, 2 * processes.count()), schedule.fanout
        self._inputs, self._hops, self._device = inputs, hops, model.device
        self._depth, self._holders = len(model.layers), model.architecture.attention == "all"
        self._used = min(len(train.nodes), self._size * schedule.batches_per_epoch)
        if self._used < processes.count():
            raise ValueError(f"{self._used} training examples are too few for each process")
        self.steps = -(-self._used // self._size)
        self._train, self._val = train, val.sample(_MOST_VALIDATED)
        nodes = _nodes_of(train, self._val)
        self._search = model.search_for(inputs.relations, nodes) if model.layers else None
        self._candidates: Candidates | None = None

    def refresh(self, model: LFH) -> None:
        if self._search is not None:
            self._candidates = None
            x = fuse(model, self._inputs)
            self._candidates = model.find_candidates(x, self._search).to("cpu")

    def training(self) -> Iterable[Batch]:
        seed = processes.from_first(int(torch.randint(2**62, ())))
        order = torch.randperm(
            len(self._train.nodes), generator=torch.Generator().manual_seed(seed)
        )
        return self._loader(self._train, order[: self._used].tensor_split(self.steps))

    def validation(self) -> Iterable[Batch]:
        return self._loader(self._val, torch.arange(len(self._val.nodes)).split(4 * self._size))

    def batch(self, examples: Examples) -> Batch:
        """The examples, with as much of the graph and of the hyperedges as they read."""
        seeds = nodes = _nodes_of(examples)
        if self._candidates is None:
            nodes, inputs = self._inputs.around(seeds, self._hops, self._fanout)
            return Batch(inputs.to(self._device), None, _among(nodes, examples).to(self._device))
        masters, nodes = self._candidates.around(seeds, self._depth, self._holders, self._fanout)
        nodes, inputs = self._inputs.around(nodes, self._hops, self._fanout)
        candidates = self._candidates.within(nodes, masters, self._inputs.relations.starts)
        parts = (inputs, candidates, _among(masters, examples))
        return Batch(*(part.to(self._device) for part in parts))  # type: ignore[arg-type]

    def _loader(self, examples: Examples, batches: Iterable[Tensor]) -> Iterable[Batch]:
        rank, count = processes.rank(), processes.count()

        def own_share(rows: Tensor) -> Batch:
            own = examples.take(rows[rank::count])
            # So that the mean over processes is the mean over the joined batch.
            share = len(own.nodes) * count / len(rows)
            return self.batch(own._replace(weights=own.weights * share))

        shared = [rows for rows in batches if len(rows) > rank]
        return DataLoader(shared, batch_size=None, collate_fn=own_share)  # type: ignore[arg-type]


class PrunedFeed(SampledFeed):
    """A full batch without the nodes that its examples do not read. It is cut at each refresh."""

    def __init__(self, model: LFH, inputs: Inputs, train: Examples, val: Examples) -> None:
        uncapped = Schedule(batch_size=len(train.nodes), fanout=None)
        super().__init__(model, inputs, train, val, uncapped)
        self._batches: list[Batch] = []

    def refresh(self, model: LFH) -> None:
        if model.layers or not self._batches:
            self._batches.clear()
            super().refresh(model)
            self._batches = [self.batch(self._train), self.batch(self._val)]

    def training(self) -> Iterable[Batch]:
        return self._batches[:1]

    def validation(self) -> Iterable[Batch]:
        return self._batches[1:]


def _hops_of(model: LFH) -> int | None:
    reaches = model.fusion.reaches
    return None if None in reaches else sum(reach or 0 for reach in reaches)


def _nodes_of(*parts: Examples) -> Tensor:
    return torch.cat([part.nodes.flatten() for part in parts]).unique()


def _among(rows: Tensor, examples: Examples) -> Examples:
    return examples._replace(nodes=places(rows, examples.nodes))
