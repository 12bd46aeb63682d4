"""A run that is killed outright, and then asked for again."""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from lfh_ext.cli.main import main
from lfh_ext.training import LFHClassifier, load

from .conftest import COLUMNS, FLAGS, papers

EPOCHS = 23
EPOCH = "lfh_ext.engine.loop:TrainingLoop.epoch"
# Each is a function, and which of its calls is the last thing that the process does.
KILLS = {
    "trials": (EPOCH, 2, ""),
    "training": ("lfh_ext.engine.checkpoint:Checkpoint.save", 2, ""),
    "a checkpoint": ("pathlib:Path.replace", 2, "run/checkpoint-"),
    "the report": ("pathlib:Path.replace", 1, "report.html"),
    "the moves": ("pathlib:Path.replace", 1, "run/model.json"),
    "the last move": ("pathlib:Path.replace", 1, "run/metrics.json"),
}


def command(*options):
    sys.argv = ["lfh", "train", "../papers.csv", *FLAGS, "--epochs", str(EPOCHS), "--out", "run"]
    sys.argv += options
    main()


def estimator():
    LFHClassifier(**COLUMNS, na_label="class", epochs=EPOCHS).fit("../papers.csv", out="run")


def in_child(folder, work, arguments, kill):
    os.chdir(folder)
    sys.stdout = sys.stderr = Path("log").open("w", buffering=1)  # noqa: SIM115
    if kill:
        (owner, _, name), calls = kill[0].rpartition("."), []
        real = getattr(resolve_name(owner), name)

        def deadly(*given, **named):
            result = real(*given, **named)
            calls.extend([1] * (kill[2] in str(given[-1]) if kill[2] else 1))
            if len(calls) == kill[1]:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(resolve_name(owner), name, deadly)
    work(*arguments)


def run(folder, work, *arguments, kill=None):
    """From a server that has imported everything, which takes longer than these runs."""
    context = multiprocessing.get_context("forkserver")
    heavy = ["scipy.optimize", "lfh_ext.training.report.page"]
    context.set_forkserver_preload([*heavy, "lfh_ext.training.estimators.classifier", "pytest"])
    folder.mkdir(exist_ok=True)
    child = context.Process(target=in_child, args=(folder, work, arguments, kill))
    child.start()
    child.join()
    log = (folder / "log").read_text()
    assert child.exitcode == (-signal.SIGKILL if kill else 0), log
    return log


def contents(folder):
    files = {path.name: path.read_bytes() for path in (folder / "run").iterdir()}
    metrics = json.loads(files["metrics.json"]) | {"seconds": None}
    return files | {"metrics.json": metrics, "report.html": None}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    papers(60).to_csv(folder / "papers.csv", index=False)
    run(folder / "unbroken", command)
    return folder


@pytest.mark.parametrize("during", KILLS)
def test_the_same_command_gives_the_unbroken_result(home, during):
    run(home / during, command, kill=KILLS[during])
    assert ("Resuming after epoch" in run(home / during, command)) == (during != "trials")
    assert contents(home / during) == contents(home / "unbroken")


def test_python_resumes_too_and_other_settings_are_refused(home):
    run(home / "python", estimator, kill=KILLS["training"])
    with pytest.raises(ValueError, match="unfinished run with other data or settings"):
        LFHClassifier(**COLUMNS, na_label="class", seed=1).fit(
            home / "papers.csv", out=home / "python/run"
        )
    # Had it started afresh, its fifth epoch would kill it.
    with pytest.raises(AssertionError, match="0 == -"):
        run(home / "python", estimator, kill=(EPOCH, 5, ""))
    assert (
        contents(home / "python")["predictions.csv"]
        == contents(home / "unbroken")["predictions.csv"]
    )


def test_a_kill_while_a_run_is_replaced_leaves_the_earlier_model_whole(home):
    folder, options = home / "replaced", ("--epochs", "2", "--seed", "1")
    run(folder, command)
    before = load(folder / "run").probabilities()
    run(folder, command, *options, "--overwrite", kill=("pathlib:Path.replace", 1, "run/model-"))
    assert load(folder / "run").probabilities().equal(before)
    run(folder, command, *options)
    assert not load(folder / "run").probabilities().equal(before)
    assert len(list(folder.glob("run/*.safetensors"))) == 1
