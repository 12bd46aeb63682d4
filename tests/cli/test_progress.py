"""The line that names the phase and the time left."""

import re

import pytest

from lfh_ext.cli.progress import Status, phases
from lfh_ext.training import Epoch, Schedule


def test_the_time_left_follows_the_pace_of_training():
    now = [0.0]
    status = Status(Schedule(epochs=100), phases(1, False, False), clock=lambda: now[0])
    assert str(status) == "reading (1 s gone)"
    status.on_phase("encoding")
    now[0] += 5
    status.on_phase("training")
    status.on_trial_epoch(Epoch(1, 1, 1, 1))
    now[0] += 60
    left = []
    for number in range(1, 101):
        now[0] += 6
        status.on_epoch(Epoch(number, 1, 1 / number, 1))
        left.append(status.seconds_left())
    assert left[74] - left[99] == pytest.approx(25 * 6, rel=0.05)
    assert re.fullmatch(
        r"training: epoch 100/100, .* \(1[12] min gone, about \d+ min left\)", str(status)
    )
    status.on_phase("prediction")
    status.on_phase("report")
    now[0] += 10**4
    assert 0 < status.seconds_left() < 10**4


def test_a_log_names_each_phase_in_turn(lfh):
    code, output = lfh("train", "--epochs", "2", "--refit", "--runs", "2", "--stages", "counting")
    lines = [line for line in output.err.splitlines() if " gone" in line]
    named = dict.fromkeys(re.match(r"[^:(]*[^:( ]", line)[0] for line in lines)
    fit = ["encoding", "trials", "training", "stages"]
    assert (code, list(named)) == (
        0,
        [
            *(f"run 1/2, {name}" for name in (*fit, "refit")),
            *(f"run 2/2, {n}" for n in fit),
            "report",
        ],
    )
    assert all(line.endswith(" left)") for line in lines[2:])
    assert "stages: 1/1, " in output.err


def test_a_terminal_gets_one_line_that_is_then_erased(lfh, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    code, output = lfh("train", "--epochs", "1", "--model", "fusion")
    assert code == 0
    assert "reading (" in output.err and "report (" in output.err
    assert output.err.endswith("\x1b[2K")
    assert output.out.startswith("LFH ") and "\x1b" not in output.out
