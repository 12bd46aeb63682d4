"""The stages that follow the network. Each gives an opinion, and validation says how far it counts.

A new stage is a subclass of `Stage`, and one entry in `STAGES`.
"""

from .base import Stage, Training
from .carrying import CarriedLabels
from .counting import CountedLabels
from .diffusion import DiffusedFeatures
from .propagation import LongRangeLabels
from .query import Query
from .self_training import SelfTraining
from .spreading import SpreadPredictions
from .trees import BoostedTrees

STAGES: dict[str, type[Stage]] = {
    stage.name: stage
    for stage in (
        BoostedTrees,
        CountedLabels,
        LongRangeLabels,
        SelfTraining,
        DiffusedFeatures,
        CarriedLabels,
        SpreadPredictions,
    )
}
"""By name, in the order in which they run."""

__all__ = ["STAGES", "Query", "Stage", "Training"]
