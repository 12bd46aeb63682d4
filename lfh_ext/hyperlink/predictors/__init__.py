"""The predictors, by name."""

from typing import Any

from ..._io import store
from ..._io.files import Location
from .auto.model import Auto
from .base import KIND, Predictor
from .cmm import CMM
from .counting import BayesianSets, CommonNeighbours, Cooccurrence
from .factorization_machine import FactorizationMachine
from .katz import Katz
from .neural import Neural
from .recommenders import EASE, ItemKNN

_SIMPLE = CommonNeighbours, Cooccurrence, EASE, ItemKNN, Katz, BayesianSets
PREDICTORS: dict[str, type[Predictor]] = {
    cls.name: cls for cls in (Auto, *_SIMPLE, FactorizationMachine, CMM, Neural)
}
_SHORT_NAMES = {
    "cn": "common_neighbours",
    "common_neighbors": "common_neighbours",
    "co_occurrence": "cooccurrence",
    "itemknn": "item_knn",
    "knn": "item_knn",
    "bs": "bayesian_sets",
    "fm": "factorization_machine",
}


def predictor(name: str = "auto", **options: Any) -> Predictor:
    """Makes one of `PREDICTORS`.

    Args:
        options: its class's fields; each takes a `seed`.

    Returns:
        The predictor, not yet fitted.

    >>> from lfh_ext import Incidence
    >>> model = predictor("cooccurrence").fit(Incidence.from_groups([[0, 1, 2], [1, 2, 3]]))
    >>> model.suggest(k=1, size=2)[0].to_groups()
    [[1, 2]]
    """
    if not isinstance(name, str):
        raise TypeError(f"name is a {type(name).__name__}; expected a predictor's name")
    spelled = name.lower().replace("-", "_")
    if (cls := PREDICTORS.get(_SHORT_NAMES.get(spelled, spelled))) is None:
        raise ValueError(f"predictor is {name!r}; expected one of {', '.join(PREDICTORS)}")
    return cls(**options)


def load(folder: Location, cls: type[Predictor] | None = None) -> Predictor:
    """Opens what a predictor's `save` wrote. No file can name code to run.

    Args:
        cls: the predictor's class, if it is your own.

    Returns:
        The fitted predictor.
    """
    settings, arrays = store.load(folder, KIND)
    name = settings["predictor"]
    cls = cls or PREDICTORS.get(name)
    if cls is None or cls.name != name:
        raise ValueError(f"{folder} holds a {name!r} predictor; give its class to hyperlink.load")
    model = cls(**settings["options"])._restore(settings, arrays)
    model._migrate(store.format_of(folder, KIND))
    return model
