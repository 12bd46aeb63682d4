"""The `lfh` command: arguments and printing only. Torch loads once a command runs."""
