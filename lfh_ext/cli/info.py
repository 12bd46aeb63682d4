"""`lfh info`."""

import platform

from .. import __version__


def info() -> None:
    """Show the version, instruction set, CUDA build and devices."""
    import torch

    from .. import _native

    gpus = [f"cuda:{i} ({torch.cuda.get_device_name(i)})" for i in range(torch.cuda.device_count())]
    facts = {
        "lfh_ext": __version__,
        "Python": platform.python_version(),
        "torch": torch.__version__,
        **_native.describe(),
        "devices": ", ".join(["cpu", *gpus]),
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")
