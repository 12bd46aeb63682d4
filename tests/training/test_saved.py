"""Saved models: of earlier releases, of later ones, and damaged."""

import json
import shutil
from pathlib import Path

import pytest

from lfh_ext._io import store
from tests.commands import assert_refused

from .conftest import rows_of

NUMBERS = ("confidence", "score", "probability_")
SAVED = Path(__file__).with_name("saved")
each_format = pytest.mark.parametrize("version", range(1, store.FORMAT + 1))


@each_format
@pytest.mark.parametrize("part", [".", "links"])
def test_a_model_of_every_format_still_gives_its_answers(lfh, version, part):
    folder = SAVED / f"format-{version}" / part
    assert lfh("predict", folder, folder / "new.csv", "--out", "a.csv")[0] == 0
    for found, expected in zip(rows_of("a.csv"), rows_of(folder / "answers.csv"), strict=True):
        for name, cell in expected.items():
            if name.startswith(NUMBERS):
                assert float(found[name]) == pytest.approx(float(cell), abs=1e-3)
            else:
                assert found[name] == cell


def newer(content):
    return json.dumps(json.loads(content) | {"format": store.FORMAT + 1}).encode()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", newer, "newer than this release reads"),
        ("model.json", lambda content: content[:200], "model.json is damaged"),
        ("model.json", lambda content: content.replace(b"title", b"tithe"), "it has changed"),
        ("*.safetensors", lambda content: content[:-1], "safetensors is damaged"),
        ("*.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        ("*.safetensors", None, "No such file"),
    ],
)
def test_a_newer_or_damaged_model_gets_one_line(lfh, fitted, name, change, message):
    [path] = Path(shutil.copytree(fitted[1], "run")).glob(name)
    if change is None:
        path.unlink()
    else:
        path.write_bytes(change(path.read_bytes()))
    assert_refused(lfh("predict", "run", fitted[2], "--out", "a.csv"), message)
    assert not Path("a.csv").exists()
