"""Chooses the settings that the user left open."""

from collections.abc import Callable
from dataclasses import replace
from typing import Final

import torch
import torch.nn.functional as F
from torch import Tensor

from .._indices import evenly
from ..encoding import Inputs
from ..models import LFH, Architecture
from ..models.hypergraph_layer import described
from ..nn.lfh.hyperedge_construction import at_fixed_scale
from . import distributed, memory
from .inference import fuse
from .schedule import Schedule

FOR_TABLES: Final = ("features", 3.0)
_TRIALS = (("paths", 3.0), ("paths", 0.3), FOR_TABLES)
"""Starts and priors: for few labels, for many, and for links that tell less than features."""
MOST_TRIAL_EXAMPLES, _BATCH_SIZE = 10_000, 1024
_FIRST_LOOK, _LEAST_SHARE_SAVED, _LEAST_NATS_SAVED = 10, 0.03, 3.0
MOST_NODES_FOR_ATTENTION, MOST_ATTENTION_EXAMPLES = 100_000, 500
"""Of a graph on which attention is tried, and the examples of that trial."""
_LEAST_SHARE, _LEAST_COSINE, _MASTERS_LOOKED_AT = 0.25, 0.1, 500


def with_batch_size(
    schedule: Schedule,
    needed: memory.MemoryEstimate,
    num_examples: int,
    device: torch.device,
    on_note: Callable[[str], None],
) -> Schedule:
    """Mini-batches where a full batch needs too much memory, or must be shared among processes."""
    room = distributed.from_first(memory.memory_of(device))
    if schedule.batch_size is not None:
        return schedule
    if needed.full_batch > room / 4:
        on_note(
            f"Training in mini-batches of {_BATCH_SIZE:,}: a full batch would need about "
            f"{memory.gigabytes(needed.full_batch)}, which is over a quarter of the "
            f"{memory.gigabytes(room)} of memory"
        )
        return replace(schedule, batch_size=_BATCH_SIZE)
    is_shared = distributed.count() > 1
    return replace(schedule, batch_size=num_examples, fanout=None) if is_shared else schedule


def start_and_prior(
    start: str | None, prior: float | None, trial_loss: Callable[[str, float], float]
) -> tuple[str, float]:
    """Those of the trial with the least validation loss. Giving the prior skips the trials."""
    if prior is not None:
        return start or "paths", prior
    return min((one for one in _TRIALS if start in (None, one[0])), key=lambda t: trial_loss(*t))


def attention_pays(trial_loss: Callable[[int, int], float], num_val: int, epochs: int) -> bool:
    """Whether the network validates clearly better with a hypergraph layer than without. The layer
    costs several times the rest, so it must lead after a few epochs to be trained further.

    Args:
        trial_loss: the mean validation loss, from the numbers of layers and of epochs.
    """
    for length in sorted({min(_FIRST_LOOK, epochs), epochs}):
        without, with_layer = trial_loss(0, length), trial_loss(1, length)
        if without - with_layer < max(_LEAST_SHARE_SAVED * without, _LEAST_NATS_SAVED / num_val):
            return False
    return True


def error_weight(
    arch: Architecture, new_model: Callable[..., LFH], inputs: Inputs, nodes: Tensor
) -> float | None:
    """Lambda: as given; or else raised, where the usual one would leave the hyperedges empty."""
    if arch.error_weight is not None or not arch.attention_layers:
        return arch.error_weight
    count = Architecture().candidates if arch.candidates == "all" else arch.candidates
    model = new_model(hypergraph_layers=1, candidates=count)
    return distributed.from_first(_raised_error_weight(model, inputs, nodes))


@torch.no_grad()
def _raised_error_weight(model: LFH, inputs: Inputs, nodes: Tensor) -> float | None:
    """A lambda that lets a quarter of the candidates enter at the start, if the model's does not.
    In a small graph with noisy features, even the nearest nodes are far apart."""
    arch, masters = model.architecture, nodes[evenly(len(nodes), _MASTERS_LOOKED_AT)].contiguous()
    x = fuse(model.eval(), inputs)
    found = model.find_candidates(x, inputs, model.search_for(inputs.relations, masters))
    table = found.table.flatten(0, 1).long()
    rows = F.normalize(at_fixed_scale(described(x[table], inputs.content[table.cpu()])), dim=2)
    cosines = (rows * rows[:, :1]).sum(2)[found.present].sort().values
    if not len(cosines):
        return None
    entering = max(float(cosines[int((1 - _LEAST_SHARE) * len(cosines))]), _LEAST_COSINE)
    needed = 1 / (entering * arch.dimensions**0.5)
    return needed if needed > arch.lambda_ else None
