"""Decides how the cells of a column list several values."""

import re
from collections import Counter

from ... import _cells
from ...options import ReadOptions
from ..table import Table, column_key
from .numeric import spread

USUAL_SEPARATORS = (";", "|")

_CELLS_LOOKED_AT = 2000
_INITIALS = re.compile(r"(\w\.[ -]?)+")


def default_separators(options: ReadOptions) -> tuple[str, ...]:
    given = options.separators()
    return (given[None],) if None in given else USUAL_SEPARATORS


def given_separator(table: Table, name: str) -> str | None:
    given = {key and column_key(key): mark for key, mark in table.request.separators().items()}
    return given.get(column_key(name)) or given.get(None)


def separators_for(table: Table, name: str, role: str) -> tuple[str, ...]:
    """What splits the cells of a "link", "member", "label" or "feature" column.

    A comma may belong to a name, as in "Lee, A.". It is taken for a separator only where the
    same values stand now first and now later in the cells; other doubtful cases raise an error.
    """
    chosen = given_separator(table, name)
    marks = (chosen,) if chosen else USUAL_SEPARATORS
    if table.columns[name].type != _cells.TEXT:
        return marks
    sample = spread(table.columns[name], _CELLS_LOOKED_AT).unique()
    sample = sample.filter(_cells.is_filled(sample))
    if _cells.matches(sample, _cells.BRACKETED).sum() > 0.7 * len(sample):
        return (_cells.BRACKETS, *marks)
    if chosen:
        return marks
    usual_uses = _cells.matches(sample, "[;|]").sum()
    for mark in (",", "\n", " and ", "/", " ") if role in ("link", "member") else (",",):
        if _cells.matches(sample, mark).sum() <= 2 * usual_uses:
            continue
        verdict = verdict_on([cell.split(mark) for cell in sample.to_pylist()], mark, role)
        if verdict == "lists":
            return (mark, *marks)
        if verdict == "names" and mark != ",":
            continue
        spelt = {",": "commas", " ": "spaces"}.get(mark, repr(mark))
        splitting = f"`separator={name + '=' + {' ': 'space'}.get(mark, mark)!r}`"
        if verdict == "unsure":
            row = _cells.matches(table.text(name), mark).argmax()
            advice = f"give {splitting} if it is, or `separator={name + '=;'!r}` if it is one value"
            raise table.fault(name, row, f"looks like a list with {spelt}; {advice}")
        if role == "link":
            table.note(f"cells of {name!r} hold commas, and each is one value; {splitting} splits")
    return marks


def split_at(separators: tuple[str, ...]) -> str:
    """For a column's summary, where they are not the usual ones."""
    if separators[0] == _cells.BRACKETS:
        return ", listed in brackets"
    return "" if separators == USUAL_SEPARATORS else f", split at {separators[0]!r}"


def verdict_on(lists: list[list[str]], mark: str, role: str) -> str:
    """Whether distinct cells, split at the mark, are "lists", "names", or it is "unsure"."""
    lists = [[part.strip() for part in parts if part.strip()] or [""] for parts in lists]
    several = [parts for parts in lists if len(parts) > 1]
    uses = Counter(part for parts in lists for part in parts)
    later = [part for parts in several for part in parts[1:]]
    mixed = {parts[0] for parts in lists}.intersection(later)
    do_mix = len(mixed) >= max(2, 0.3 * sum(count > 1 for count in uses.values()))
    do_recur = len(uses) < 0.9 * len(lists)
    if mark not in ",\n":
        return "unsure" if do_mix and do_recur and len(later) > 2 * len(lists) / 3 else "names"
    if role == "feature":  # A sentence has commas too, but its parts are seldom seen again.
        return "lists" if do_mix and 2 * len(uses) <= uses.total() else "names"
    if role == "label":
        return "unsure" if do_mix else "names"
    are_pairs = sum(len(parts) == 2 for parts in lists) >= 0.9 * len(lists)
    has_initials = sum(bool(_INITIALS.fullmatch(part)) for part in later) > 0.2 * len(later)
    if do_mix and not has_initials and (not are_pairs or role == "member"):
        return "lists"
    are_long = len(several) >= 0.2 * len(lists) and len(later) >= 1.3 * len(several)
    do_vary = not are_pairs and len(several) >= 0.1 * len(lists) and bool(do_recur or mixed)
    return "unsure" if do_mix or are_long or do_vary else "names"
