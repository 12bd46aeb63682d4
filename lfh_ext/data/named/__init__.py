"""Datasets by name: downloaded once, checked, and cached."""

import glob
import hashlib
import os
import shutil
from collections.abc import Collection
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from ..._io.files import atomic_file
from .._input import LOG, did_you_mean, faults_of
from .converted import SOURCES, counts_of

GRAPHS = {
    "acm": "7455a10368ccf38fde31e2ca8a49ae05fa2c7246aa16124aa5b9ba8a9624ba7b",
    "dblp": "77574f7052f6cc7e6ea4ba940bcdd9c887cc3bc7d5fb1934a7e5f2720bbdb99b",
    "imdb": "87d30c985010906bd54efb151f44834240af3d8c2dc86517b9343870216c81bd",
}
"""The GTN versions: each archive's checksum."""
_TYPE_NAMES = {
    GRAPHS["acm"]: ("paper", "author", "subject"),
    GRAPHS["dblp"]: ("paper", "author", "conference"),
    GRAPHS["imdb"]: ("movie", "director", "actor"),
}
LOGS = {
    "email-Enron": {
        "node-labels": "b2522a71b88a5c08aa0d8cec184b76cb8d3123789a5ae82b8e48e18d2b2e5ade",
        "nverts": "1990254c76b2a6c0d19b9037ea6a311baf10ce7343e46a9be6f242762119f889",
        "simplices": "caa6044fab648c83b8b8ecb6f5051423d321f3f2a7b1f3dc6b6c8e4ace4566ef",
        "times": "8d69352d94655487f029ed0ac3049207fb1c8604786d35a1f2885a3eeee25bcb",
    },
    "contact-high-school": {
        "nverts": "14161db20545136bbc616b93570abcf0b7aa970bcf01a59fa93734ce3ac616da",
        "simplices": "4b3d65ffcd3ec19ad74a4e7ba37678519153bee2a765ec9a39f9796902e38523",
        "times": "6a748520b78a6567bbb1d9941372d10f03de6d9be2c66aed74f74047d3b0bb8e",
    },
    "contact-primary-school": {
        "nverts": "2929d917b74784dde1ccfb823ffc4fe7add2cad2def16875389d913a723bbbd9",
        "simplices": "c1e6331f02b6d256abad242e590c0469acc899881ba014e397ec000716c9ff2e",
        "times": "0b6d7c72b5f4197bf30bc5b0c75b9d624ac43d6570b0a77215ce2ae4db7b71ea",
    },
    "NDC-substances": {
        "node-labels": "c0161d0d4cb0fdee5d71efb654aea6e4ffd6d1dfcddc71b559ff2340ae761d96",
        "nverts": "ca28dac9fcf1f06af3ca6fc315d28eb45e75ea42790676f506a9cb6fb7a5ba7a",
        "simplices": "aa4688369939820cc62d37f855a416b78f0d5ae494459d9754795fe1d2542b11",
        "times": "612a958267341028d94e4d9b284d8ca4c12eb3bffa79fb4b21ee253075f14133",
    },
    "tags-math-sx": {
        "node-labels": "7d659e122ffb207750aa2b04cf5e9c8adb0ca0d720d82df22bc85ab58f65d85e",
        "nverts": "6a66dfd6ec9d30d3b2ebb8fc43854df61a7c2a0b00949b25a5d6af1df2341b3c",
        "simplices": "789527a9d171d06c36ec592fd4af053eabc004a2f5ece8bf7ec2e4111be18924",
        "times": "fb28e5f4eaf3ae6d6432dd660cac1e0c85152e5c86f77efc08df05399bbae457",
    },
}
"""Benson et al.'s hypergraphs: each file's checksum."""

GRAPH_NAMES = (*GRAPHS, *SOURCES)
GROUP_NAMES = (*LOGS, *(name for name in SOURCES if name != "aminer"))

_GRAPH_URL = "https://github.com/cenyk1230/gtn-data/blob/master/{file}?raw=true"
_LOG_URL = "https://github.com/arbenson/ScHoLP-Data/blob/master/{file}?raw=true"
_SILENCE = 20
"""Seconds without a byte, after which a download has failed."""


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lfh_ext")
    return Path(os.environ.get("LFH_EXT_CACHE") or usual).expanduser()


def located(path: Path, names: Collection[str]) -> Path:
    """The file or folder that is meant. One of a dataset's name wins, unless it is a run."""
    name = next((name for name in names if _key(name) == _key(str(path))), None)
    if path.exists() and not (name and (path / "metrics.json").exists()):
        return path
    if benson := sorted(path.parent.glob(f"{glob.escape(path.name)}-nverts.txt*")):
        return benson[0]
    if name in GRAPHS:
        return _fetch(f"gtn-{name}.zip", GRAPHS[name], _GRAPH_URL)
    if name in SOURCES:
        return _converted(name)
    if name in LOGS:
        for part, checksum in LOGS[name].items():
            _fetch(f"{name}/{name}-{part}.txt.gz", checksum, _LOG_URL)
        return cache_folder() / name
    if path.suffix:
        return path
    advice = did_you_mean(path.name, names) or f"; the names are {', '.join(names)}"
    raise ValueError(f"{path} is no file, folder or dataset name{advice}")


def gtn_type_names(archive: Path) -> tuple[str, ...]:
    return _TYPE_NAMES.get(_checksum(archive), ("centre", "first", "second"))


def _key(name: str) -> str:
    return name.lower().replace("-", "_")


def _converted(name: str) -> Path:
    """No checksums of its files are known. They come from one commit, and must give its counts."""
    source, target = SOURCES[name], cache_folder() / f"{name}.npz"
    if source.notice:
        LOG.info("note: %s", source.notice)
    if target.is_file():
        return target
    url = f"https://github.com/{source.folder}/{{}}?raw=true"
    files = [_fetch(f"{name}/{file}", None, url.format(file)) for file in source.files]
    with faults_of(cache_folder() / name):
        try:
            arrays = source.convert(*files)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            problem = f"it does not hold the expected files ({error!r})"
            raise ValueError(f"{problem}; delete it") from None
        if (counts := counts_of(arrays)) != source.counts:
            problem = f"it has {counts} nodes, features, classes and links, not {source.counts}"
            raise ValueError(f"{problem}; delete it")
    with atomic_file(target) as staged:
        np.savez_compressed(staged, **arrays)
    return target


def _fetch(file: str, checksum: str | None, pattern: str) -> Path:
    target = cache_folder() / file
    if target.is_file():
        if checksum and _checksum(target) != checksum:
            raise ValueError(f"{target} is damaged: its SHA-256 is not {checksum}; delete it")
        return target
    mirror = os.environ.get("LFH_EXT_MIRROR")
    url = f"{mirror.rstrip('/')}/{file}" if mirror else pattern.format(file=file)
    LOG.info("Downloading %s", url)
    try:
        with atomic_file(target) as staged:
            with urlopen(url, timeout=_SILENCE) as response, staged.open("wb") as stream:
                shutil.copyfileobj(response, stream)
                if getattr(response, "length", None):  # Bytes that were promised and never came.
                    raise IncompleteRead(b"")
            if checksum and _checksum(staged) != checksum:
                raise OSError("its SHA-256 is not the expected one")
    except (OSError, HTTPException) as error:
        is_short = isinstance(error, IncompleteRead | ConnectionResetError | TimeoutError)
        cause = "it was cut short" if is_short else getattr(error, "reason", error)
        raise ValueError(
            f"cannot download {url} ({cause}); try again, or fetch it and put it at {target}"
        ) from None
    return target


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
