"""A second-order factorization machine (Rendle, 2010) over the membership vector."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array

from ... import kernels
from .. import _checks
from .._groups import Groups
from .._log import Rehearsal
from .base import Predictor

_MOST_POSITIVES, _BATCH, _STEPS, _PENALTY = 100_000, 4096, 300, 3


@dataclass(eq=False)
class FactorizationMachine(Predictor):
    """bias + the members' weights + the dot products of their factors, over all pairs.

    It is trained to tell the distinct groups from sized, motif and clique negatives.
    """

    name = "factorization_machine"

    rank: int = 8

    def _learn(self) -> None:
        rank, log = _checks.integer("rank", self.rank, 1, 1024), self._log
        rng = np.random.default_rng(self.seed)
        positives = log.rows[log.debuts].sample(_MOST_POSITIVES, rng)
        itself = Rehearsal(log, positives, log)
        negatives = itself.mixed_negatives(np.tile(positives.sizes, 3), rng)
        groups = Groups.join([positives, negatives])
        parts = np.array_split(rng.permutation(len(groups)), len(groups) // _BATCH + 1)
        batches = [
            (groups[rows].incidence(), torch.tensor(rows < len(positives)).float())
            for rows in parts
        ]
        factors = torch.tensor(rng.normal(0, 0.1, (self.num_nodes, rank)), dtype=torch.float32)
        weights, bias = torch.zeros(self.num_nodes, 1), torch.zeros(1)
        with torch.enable_grad():
            trained = [tensor.requires_grad_() for tensor in (factors, weights, bias)]
            optimizer = torch.optim.Adam(trained, lr=0.03, weight_decay=_PENALTY / len(groups))
            for step in range(_STEPS):
                inc, labels = batches[step % len(batches)]
                own = weights - factors.square().sum(dim=1, keepdim=True) / 2
                sums = kernels.aggregate(torch.cat([own, factors], dim=1), inc, reduce="sum")
                logits = bias + sums[:, 0] + sums[:, 1:].square().sum(dim=1) / 2
                optimizer.zero_grad()
                F.binary_cross_entropy_with_logits(logits, labels).backward()
                optimizer.step()
        arrays = (tensor.detach().double().numpy() for tensor in (factors, weights[:, 0], bias))
        self._learned.update(zip(("factors", "weights", "bias"), arrays, strict=True))

    def _value(self, members: csr_array) -> np.ndarray:
        factors = self._learned["factors"]
        own = self._learned["weights"] - (factors**2).sum(axis=1) / 2
        return self._learned["bias"] + members @ own + ((members @ factors) ** 2).sum(axis=1) / 2

    def _score(self, groups: Groups) -> np.ndarray:
        return self._value(groups.matrix())

    def _affinity(self, partial: csr_array) -> np.ndarray:
        factors = self._learned["factors"]
        return (
            self._value(partial)[:, None] + self._learned["weights"] + partial @ factors @ factors.T
        )
