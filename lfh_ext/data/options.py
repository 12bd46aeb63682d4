"""What a reader is told."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

_CHOICES = {
    "decimal": ("point", "comma"),
    "date_order": ("dmy", "mdy"),
    "na_label": ("class", "missing"),
    "similar_labels": ("keep", "merge"),
    "label_type": ("classes", "numbers"),
}
_SEVERAL = ("link", "text", "category", "ignore", "only")


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How one file was saved. Each is needed only where the file itself does not tell.

    Attributes:
        format: a name from docs/formats.md.
        encoding: of text, such as "cp1252" or "utf-16"; by default UTF-8.
        sheet: a workbook's sheet.
        header: whether the first row names the columns.
        decimal: "point" or "comma", for numbers such as 1.250.
        date_order: "dmy" or "mdy", for dates such as 01/02/2024.
    """

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class ReadOptions(FileOptions):
    """The part that each column of a table plays, or each attribute of a node.

    Attributes:
        id, label, split: by default the columns of these names, where there are such.
        link: columns whose values become nodes; as `cites:paper`, ids of the column `paper`.
        text, category: columns to read as words, and as categories whatever they hold.
        ignore: columns to leave out.
        separator: between the values of one cell; by default `;` and `|`. `"cast=,"` is for one
            column, and a list may hold several such.
        only: the only columns to read, beside those that other options name.
        source, target: where each row is an edge, its ends. They are two types of node.
        time: the column of times, of the labelled rows or of edges.
        weight: the edges' column of weights; for labels, by default one with a usual name.
        na_label: whether a label such as NA is a "class", or "missing".
        similar_labels: whether to "keep" or "merge" labels such as `yes` and `Yes.`.
        label_type: whether labels are "classes" or "numbers"; by default fractions are numbers.
    """

    id: str | None = None
    label: str | None = None
    link: Sequence[str] = ()
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    separator: str | Sequence[str] | None = None
    split: str | None = None
    only: Sequence[str] = ()
    source: str | None = None
    target: str | None = None
    time: str | None = None
    weight: str | None = None
    na_label: str | None = None
    similar_labels: str | None = None
    label_type: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for role in _SEVERAL:
            object.__setattr__(self, role, as_names(getattr(self, role)))
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"`{name}=` is {given!r}; expected {' or '.join(choices)}")

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        """The options among these settings."""
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})

    def of_columns(self) -> Self:
        """The options that hold for any file of the same data, however that was saved. Times
        only split the labels, so they are not asked for again."""
        only = (*self.only, self.time) if self.only and self.time else self.only
        return replace(self, encoding=None, sheet=None, format=self.layout, time=None, only=only)

    @property
    def layout(self) -> str | None:
        """`format`, where it says what the rows are rather than how they were saved."""
        return self.format if self.format in LAYOUTS else None

    def columns(self) -> list[tuple[str, str]]:
        """Each (role, name) that is given."""
        roles = ("id", "label", "split", *_SEVERAL)
        return [(role, name) for role in roles for name in as_names(getattr(self, role))]

    def roles_of_nodes(self) -> list[str]:
        """Those that are given, and that a table of edges could not have."""
        return [role for role, _ in self.columns() if role not in ("ignore", "only", "split")]

    def names(self) -> list[str]:
        """Of all columns that are given, which help to find a header."""
        links = (name.rpartition(":")[0] for name in self.link if ":" in name)
        of_edges = filter(None, (self.source, self.target, self.time, self.weight))
        return [*(name for _, name in self.columns()), *links, *of_edges]

    def separators(self) -> dict[str | None, str]:
        """The separator that is given for each column; under None, for all others."""
        found: dict[str | None, str] = {}
        for given in as_names(self.separator):
            parts = re.fullmatch(r"(.*\w.*?)=(.+)", given, re.DOTALL)
            column, mark = parts.groups() if parts else (None, given)
            if not mark:
                raise ValueError("the separator is empty")
            found[column] = {"\\t": "\t", "tab": "\t", "space": " "}.get(mark.lower(), mark)
        return found


WEIGHT_NAMES = "weight rating amount count quantity score strength value star play".split()  # noqa: SIM905
"""What holds the weights of edges, where `weight=` does not say; also with an s."""
GROUP_LAYOUTS = ("lines", "keyed", "pairs", "baskets", "one-hot")
LAYOUTS = ("table", "edges", *GROUP_LAYOUTS)
"""What the rows of a file or a DataFrame are. As `format`, one of these settles a doubt."""


@dataclass(frozen=True)
class ReadRequest(ReadOptions):
    """What a format's reader is told, and where it notes what it found.

    Attributes:
        labelled: whether labels are needed.
        wanted: names that a table's header is expected to hold, which help to find it.
        group, member: as `read_groups` was given them.
        details: words that describe the file, such as its sheet.
        notices: what was guessed, or left unused.
    """

    labelled: bool = True
    wanted: Sequence[str] = ()
    group: str | Sequence[str] | None = None
    member: str | Sequence[str] | None = None
    details: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def note(self, notice: str, condition: object = True) -> None:
        self.notices.extend([notice] * bool(condition))

    def refuse_column_options(self, source: object, *allowed: str) -> None:
        for option in fields(ReadOptions):
            if not option.kw_only and option.name not in allowed and getattr(self, option.name):
                raise ValueError(f"`{option.name}=` is for tables, but {source} has no columns")

    def findings(self, source: object) -> dict[str, Any]:
        """The `origin` and `notices` of a result."""
        details = ", ".join(dict.fromkeys(self.details))
        origin = f"{source} ({details})" if details else str(source)
        return {"origin": origin, "notices": tuple(dict.fromkeys(self.notices))}


def as_names(given: Any) -> tuple[str, ...]:
    names = () if given is None else [given] if isinstance(given, str | int) else given
    return tuple(dict.fromkeys(map(str, names)))
