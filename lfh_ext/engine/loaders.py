"""What the loop trains on: the whole graph at once, or sampled mini-batches of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import cycle

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..encoding import Inputs
from ..models import LFH
from ..nn import Candidates
from ..sampling import places
from . import distributed
from .examples import Batch, Examples, nodes_of
from .inference import NODES_AT_ONCE, SharedSearch, fuse
from .schedule import Schedule

_MOST_VALIDATED = 10_000
"""Between epochs. The reported scores are of all validation examples."""


class Loader(ABC):
    """Gives each epoch's batches: by default one to train on, and one to validate."""

    steps = 1
    """Training batches in an epoch."""
    _batches: list[Batch]

    @abstractmethod
    def refresh(self, model: LFH) -> None:
        """Searches for candidates with the model, which is in evaluation mode."""

    def training(self) -> Iterable[Batch]:
        return self._batches[:1]

    def validation(self) -> Iterable[Batch]:
        return self._batches[1:]


def loader_for(
    model: LFH, inputs: Inputs, train: Examples, val: Examples, schedule: Schedule
) -> Loader:
    if schedule.batch_size is not None:
        return MiniBatchLoader(model, inputs, train, val, schedule)
    if model.device.type == "cpu" and model.fusion.is_ours:
        return PrunedGraphLoader(model, inputs, train, val)
    return FullGraphLoader(model, inputs, train, val)


class FullGraphLoader(Loader):
    """The whole graph as one batch, held on the device, so that nothing returns to the host."""

    def __init__(self, model: LFH, inputs: Inputs, train: Examples, val: Examples) -> None:
        self._search, rows = None, torch.arange(inputs.relations.num_nodes)
        if model.layers:
            rows = model.masters_for(inputs.relations, nodes_of(train, val))
            self._search = model.search_for(inputs.relations, rows)
        self._inputs = inputs.to(model.device)
        parts = (part.among(rows).to(model.device) for part in (train, val))
        self._batches = [Batch(self._inputs, None, part) for part in parts]

    @torch.no_grad()
    def refresh(self, model: LFH) -> None:
        if self._search is not None:
            found = model.find_candidates(model.fusion(self._inputs), self._inputs, self._search)
            self._batches = [batch._replace(candidates=found) for batch in self._batches]
            # Built now, since an epoch that a GPU replays may not wait for their validation.
            found.incidence, found.present, found.own  # noqa: B018


class MiniBatchLoader(Loader):
    """The graph stays on the CPU. Each batch is shared out among the processes."""

    def __init__(
        self, model: LFH, inputs: Inputs, train: Examples, val: Examples, schedule: Schedule
    ) -> None:
        assert schedule.batch_size is not None
        self._size = max(schedule.batch_size, 2 * distributed.count())
        self._used = min(len(train.nodes), self._size * schedule.batches_per_epoch)
        if self._used < distributed.count():
            raise ValueError(f"{self._used} training examples are too few for each process")
        self.steps = -(-self._used // self._size)
        self._period = min(schedule.refresh_every, schedule.epochs)
        self._sampler = SubgraphSampler(model, inputs, schedule.fanout)
        self._train, self._val = train, val.sample(_MOST_VALIDATED)

    def refresh(self, model: LFH) -> None:
        """The coming epochs are drawn first, so that only their examples need candidates."""
        generator = torch.Generator().manual_seed(
            distributed.from_first(int(torch.randint(2**62, ())))
        )
        orders = [
            torch.randperm(len(self._train.nodes), generator=generator)[: self._used].clone()
            for _ in range(self._period)
        ]
        self._orders, self._model = cycle(orders), model
        self._sampler.refresh(
            model, nodes_of(self._train.take(torch.cat(orders).unique()), self._val)
        )

    def training(self) -> Iterable[Batch]:
        return self._loader(self._train, next(self._orders).tensor_split(self.steps))

    def validation(self) -> Iterable[Batch]:
        self._sampler.update_historical_embeddings(self._model)
        return self._loader(self._val, torch.arange(len(self._val.nodes)).split(4 * self._size))

    def _loader(self, examples: Examples, batches: Iterable[Tensor]) -> Iterable[Batch]:
        rank, count = distributed.rank(), distributed.count()

        def own_share(rows: Tensor) -> Batch:
            own = examples.take(rows[rank::count])
            # So that the mean over processes is the mean over the joined batch.
            share = len(own.nodes) * count / len(rows)
            return self._sampler(own._replace(weights=own.weights * share))

        shared = [rows for rows in batches if len(rows) > rank]
        return DataLoader(shared, batch_size=None, collate_fn=own_share)  # type: ignore[arg-type]


class PrunedGraphLoader(Loader):
    """A full batch without the nodes that its examples do not read. It is cut at each refresh."""

    def __init__(self, model: LFH, inputs: Inputs, train: Examples, val: Examples) -> None:
        self._sampler, self._parts = SubgraphSampler(model, inputs, None), (train, val)
        self._batches = []

    def refresh(self, model: LFH) -> None:
        if model.layers or not self._batches:
            self._batches.clear()
            self._sampler.refresh(model, nodes_of(*self._parts))
            self._batches = list(map(self._sampler, self._parts))


class SubgraphSampler:
    """Examples -> their `Batch`, on the model's device. The inputs are on the CPU.

    If each candidate brought its neighbourhood, a batch would hold most of even a large graph. So
    there, unless there is no cap, only the examples' own nodes pass messages, and the candidates'
    embeddings are historical: those of the last pass over the whole graph.
    """

    def __init__(self, model: LFH, inputs: Inputs, fanout: int | None) -> None:
        if None in model.fusion.reaches:
            raise ValueError("for mini-batches, the fusion module needs an attribute `num_layers`")
        self._hops, self._fanout = sum(reach or 0 for reach in model.fusion.reaches), fanout
        self._depth, self._holders = len(model.layers), model.architecture.attention == "all"
        self._inputs, self._device = inputs, model.device
        is_large = inputs.relations.num_nodes > NODES_AT_ONCE
        self._uses_historical = bool(is_large and fanout and self._hops and self._depth)
        self._embeddings: Tensor | None = None
        self._search: SharedSearch | None = None
        self._candidates: Candidates | None = None

    def refresh(self, model: LFH, nodes: Tensor) -> None:
        """Finds the candidates that examples of the sorted `nodes` will need."""
        if not model.layers:
            return
        inputs, self._candidates = self._inputs, None
        masters = model.masters_for(inputs.relations, nodes)
        if self._search is None or not torch.equal(masters, self._search.masters.nodes):
            self._search = SharedSearch(model, inputs.relations, masters)
        x = fuse(model, inputs)
        self._candidates = self._search(model, x, inputs)
        self._embeddings = x if self._uses_historical else None

    def update_historical_embeddings(self, model: LFH) -> None:
        if self._uses_historical:
            self._embeddings = fuse(model.eval(), self._inputs)

    def __call__(self, examples: Examples) -> Batch:
        seeds, found, device = nodes_of(examples), self._candidates, self._device
        if found is None:
            nodes, inputs = self._inputs.around(seeds, self._hops, self._fanout)
            return Batch(inputs.to(device), None, examples.among(nodes).to(device))
        masters, nodes = found.around(seeds, self._depth, self._holders, self._fanout)
        if self._embeddings is None:
            (nodes, inputs), historical = self._inputs.around(nodes, self._hops, self._fanout), None
        else:
            others = nodes[torch.isin(nodes, seeds, assume_unique=True, invert=True)]
            nodes, inputs = self._inputs.around(seeds, self._hops, self._fanout, others)
            historical = places(nodes, others).to(device), self._embeddings[others]
        candidates = found.within(nodes, masters, self._inputs.relations.starts).to(device)
        return Batch(inputs.to(device), candidates, examples.among(masters).to(device), historical)
