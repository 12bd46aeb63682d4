"""Opens saved models, of every format. Nothing in them can run code."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from .._io import store
from .._io.files import Location
from ..engine import distributed
from ..engine.randomness import seeded
from ..engine.schedule import Schedule
from ..tasks.base import task_named
from ..tasks.trained import MODEL
from .run_folder import METRICS

Arrays = dict[str, np.ndarray]


def load(
    folder: Location, device: torch.device | str = "cpu", fusion: nn.Module | None = None
) -> Any:
    """Reads the model that `save` or `lfh train` wrote.

    Args:
        folder: the one that holds model.json.
        device: where the network is to run.
        fusion: where it was trained with a module of your own, one of the same shape.

    Returns:
        Its task's `Trained`: a `Classifier`, a `Regressor` or a `Linker`.
    """
    settings, arrays = store.load(folder, MODEL)
    if store.format_of(folder, MODEL) == 1:
        _upgrade_format_1(settings, arrays, Path(folder))
    if settings["own_fusion"] != (fusion is not None):
        was = "with" if settings["own_fusion"] else "without"
        raise ValueError(f"the model in {folder} was trained {was} a `fusion` module; load it so")
    device, task = distributed.usable(device), task_named(settings["task"])
    with seeded(0):  # Layers draw their first weights, which must not move the caller's stream.
        trained = task.trained_class.from_saved(settings, arrays, fusion)
    trained.head.to(device)
    return trained


def _upgrade_format_1(settings: dict[str, Any], arrays: Arrays, folder: Path) -> None:
    if settings["task"] == "node":
        settings["task_state"] = {"decision": (decision := settings.pop("decision"))}
        share = decision.pop("preference") - decision["calibration"]
        decision["offsets"] = [share * log for log in decision["log_shares"]]
        names = {"classes": "classes", "voters": "train_nodes", "labels": "train_labels"}
        for old, new in names.items():
            arrays[f"task_state/{new}"] = arrays.pop(f"task/{old}")
    else:
        del arrays["weights/vote_weights"]  # It was empty.
    # Only the estimators saved their settings. The command left its schedule in metrics.json.
    parameters = settings["notes"].setdefault("parameters", {})
    parameters.setdefault("architecture", settings["architecture"])
    if "schedule" not in parameters and (folder / METRICS).is_file():
        used = json.loads((folder / METRICS).read_bytes()).get("settings", {})
        parameters["schedule"] = {f.name: used[f.name] for f in fields(Schedule) if f.name in used}
