"""Saved models: of earlier releases, of later ones, and damaged."""

import json
import shutil
from pathlib import Path

import pytest

from lfh_ext._io import store
from tests.commands import assert_refused

from .conftest import rows_of

NUMBERS = ("confidence", "score", "probability_", "lower", "upper")
SAVED = Path(__file__).with_name("saved")


def test_each_format_has_its_models():
    assert all((SAVED / f"format-{n + 1}" / "links").is_dir() for n in range(store.FORMAT))


@pytest.mark.parametrize(
    "answers",
    sorted(SAVED.rglob("answers.csv")),
    ids=lambda path: str(path.parent.relative_to(SAVED)),
)
def test_a_model_of_every_format_still_gives_its_answers(lfh, answers):
    folder = answers.parent
    assert lfh("predict", folder, folder / "new.csv", "--out", "a.csv")[0] == 0
    for found, expected in zip(rows_of("a.csv"), rows_of(folder / "answers.csv"), strict=True):
        for name, cell in expected.items():
            if name.startswith(NUMBERS) or (name == "prediction" and "lower" in expected):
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
