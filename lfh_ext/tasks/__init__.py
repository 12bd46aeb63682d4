"""What can be learned. `base.py` says what a task is, and each task has a folder."""

BUILT_IN = ("node", "regression", "link")
"""Each is a folder with a `task.py`. Only the names are here, so that `lfh --help` is quick."""
