"""`python -m tests.torch_tools.child NAME...` prints a JSON line as each check begins and ends."""

import gc
import json
import sys
import traceback
import warnings
from functools import cache, partial

from torch.onnx._internal.exporter._registration import ONNXRegistry

from lfh_ext import Incidence
from lfh_ext.kernels import _linear

from .subjects import INDEX, M, N, Subject
from .tools import TOOLS


def report(*facts):
    print(json.dumps(facts), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _linear._FEWEST_ROWS = 0  # So that these small layers take the products that large ones do.
    # Making this table anew would be half of each ONNX export.
    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    gc.set_threshold(100_000)
    for name in sys.argv[1:]:
        for form, tools in TOOLS.items():
            for tool in tools:
                check = f"{tool.__name__} with an {form}"
                report(name, check, "the process died")
                structure = INDEX.clone() if form == "index" else Incidence(INDEX, N, M)
                try:
                    tool(partial(Subject, name), structure)
                    report(name, check, None)
                except Exception:
                    report(name, check, traceback.format_exc()[-3000:])
