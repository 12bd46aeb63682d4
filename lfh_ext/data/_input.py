"""What every reader does: opens a file within limits, and names the place of a fault."""

import codecs
import difflib
import gzip
import logging
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MOST_BYTES = 8 * 2**30
"""Of a file or an archive, once unpacked."""

MOST_UNLISTED_NODES = 10**8
"""Where a file only gives their count, so that a few bytes could ask for all memory."""

LOG = logging.getLogger("lfh_ext.data")
"""Is told, at the level INFO, what each reader has read."""
ENCODINGS = (
    'name its encoding, as in `encoding="cp1252"` for the CSV of a Western Excel, or '
    '`encoding="utf-16"` for its Unicode text'
)

_PIECE = 1 << 24
_START = 1 << 14


@contextmanager
def faults_of(source: object) -> Iterator[None]:
    """Turns whatever goes wrong in reading into a one-line ValueError that names the source."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{source}: the file is damaged ({error})") from None
    except OSError as error:
        raise ValueError(f"cannot read {source}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        codec = error.encoding.upper().removesuffix("-SIG").replace("CHARMAP", "such")
        raise ValueError(f"{source}: line {line} is not {codec} text; {ENCODINGS}") from None
    except ValueError as error:
        message = " ".join(str(error).splitlines())
        named = message.removeprefix("cannot read ").startswith(str(source))
        raise ValueError(message if named else f"{source}: {message}") from None


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds {size:,} bytes or more; the limit is {MOST_BYTES:,}")


def open_archive(path: Path) -> zipfile.ZipFile:
    """zipfile never unpacks more than a member declares, so the declared sizes can be trusted."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise ValueError(f"{member.filename} is encrypted")
    return zipfile.ZipFile(path)


def read_bytes(path: Path) -> bytes:
    """A plain or gzipped file."""
    check_size(path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as stream:
        while stream.read(_PIECE):  # Measured first, so that one too large never fills memory.
            check_size(stream.tell())
        stream.seek(0)
        return stream.read()


def read_text(path: Path, encoding: str | None = None) -> bytes:
    return as_utf8(read_bytes(path), encoding)


def as_utf8(content: bytes, encoding: str | None = None) -> bytes:
    """Valid UTF-8 without a byte-order mark, with every line ending in \\n."""
    if encoding or not content.isascii():
        content = _decoded(content, encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    if b"\0" in content[:_START]:
        codec = (encoding or "UTF-8").upper()
        raise ValueError(f"it is not {codec} text; if it is text, {ENCODINGS}")
    if b"\r" not in content:
        return content
    # Python's csv module writes \r\r\n on Windows, unless it is told not to.
    return content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def start_of(path: Path, encoding: str | None) -> str:
    """A file's first bytes. Nothing for a pipe, which could not give them again."""
    if not path.is_file():
        return ""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        start = stream.read(_START).removeprefix(codecs.BOM_UTF8)
    return _decoded(start, encoding or "latin-1", "replace").removeprefix("\ufeff")


def _decoded(content: bytes, encoding: str, errors: str = "strict") -> str:
    try:
        return content.decode(encoding, errors)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}; {ENCODINGS}") from None


def announce(result: Any) -> None:
    if LOG.isEnabledFor(logging.INFO):
        LOG.info("%s", result.summary)


def is_frame(source: object) -> bool:
    """Whether it is a table in memory, of pandas, Polars or Arrow."""
    return hasattr(source, "columns") and hasattr(source, "shape")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the nearest known name, if one is near."""
    by_folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""


def shown(value: object) -> str:
    """A value for a message, cut to a readable length."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...").replace("`", "'")


def listed(names: Iterable[object], most: int = 12) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:most])) + (", ..." if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
