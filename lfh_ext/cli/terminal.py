"""Prints text that may hold users' ids, names and cells."""

import ast
import re
import shlex
import sys
from collections.abc import Sequence

_ARGUMENT = re.compile(r"`(\w+)=([^`]*)`")
_OPTION_NAMES = {"kind": "type"}
_LONGEST_NAME = 40


def say(text: str) -> None:
    """Prints results, on the standard output."""
    print(_printable(text), flush=True)


def notify(text: str) -> None:
    """Prints a notice, on the standard error."""
    print(_printable(with_options(text)), file=sys.stderr, flush=True)


def one_line(text: object) -> str:
    """The text without line breaks, or codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows of a table, as lines."""
    rows = [list(map(shortened, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."


def with_options(message: str) -> str:
    """The message with each `name=value` of Python as the command's `--name value`."""

    def option(match: re.Match[str]) -> str:
        name = _OPTION_NAMES.get(match[1], match[1]).replace("_", "-")
        try:
            value = ast.literal_eval(match[2])
        except (ValueError, SyntaxError):
            return f"--{name} {match[2]}".rstrip()
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        values = value if isinstance(value, list) else [value]
        return " ".join(f"--{name} {shlex.quote(str(one))}" for one in values)

    return _ARGUMENT.sub(option, message)


def _printable(text: str) -> str:
    return "\n".join(map(one_line, text.split("\n")))
