"""`lfh hyperlink`, and the example."""

import csv
import io
import json
import runpy
import signal
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

from lfh_ext.cli.main import main

from .logs import teams

NAMES = ["Zoë Adams", "=SUM(A1)", "Smith, J.", "007", *(f"p{n}" for n in range(4, 36))]
GROUPS = [[NAMES[node] for node in group] for group in teams(120, 3)]


@pytest.fixture
def lfh(tmp_path, monkeypatch, capsys):
    """Runs a command beside log.txt; gives what it printed, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    Path("log.txt").write_text("".join("\t".join(group) + "\n" for group in GROUPS), "utf-8")

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["lfh", "hyperlink", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_evaluate(lfh):
    printed = lfh("evaluate log.txt --in-order --out run")
    record = json.loads(Path("run/evaluation.json").read_text())
    assert list(record["samplers"]) == ["motif", "clique"] and len(record["predictors"]) == 10
    assert record["protocol"]["split"] == "time"
    shown = "{value:.3f} [{low:.3f}, {high:.3f}]".format(
        **record["predictors"]["katz"]["auc"]["motif"]
    )
    assert shown in [line for line in printed.splitlines() if line.startswith("katz")][-1]
    assert printed.index("best simple peer") < printed.index("AUC") < printed.index("shuffled")
    assert len(list(Path("run").glob("*.png"))) == 5
    assert "already holds" in lfh("evaluate log.txt --out run")


@pytest.mark.parametrize("mark", ["@", "-", "#", "a|", "a;", "a "])
@pytest.mark.parametrize("name", ["false.txt", "false.parquet"])
def test_samples_with_awkward_names_can_be_scored(lfh, mark, name):
    members = [(n, f"{mark}user{node}") for n, group in enumerate(teams(40, 2)) for node in group]
    pd.DataFrame(members, columns=["group", "member"]).to_csv("log.csv", index=False)
    assert lfh(f"sample log.csv --size 3 --count 9 --out {name}") == ""
    assert lfh(f"score log.csv {name} --predictor cn --out scores.csv") == ""
    scored = rows(Path("scores.csv").read_text())
    assert [row["members"].count(f"{mark}user") for row in scored] == [3] * 9
    assert mark in ("a|", "a;") or rows(lfh("score log.csv scores.csv --predictor cn")) == scored


def test_an_encoding_holds_for_the_log_and_the_candidates(lfh):
    Path("old.txt").write_text(Path("log.txt").read_text("utf-8"), "latin-1")
    Path("asked.txt").write_text("Zoë Adams\t007\n", "latin-1")
    assert "Zoë Adams" in lfh("score old.txt asked.txt --predictor cn --encoding latin-1")


def test_samples_can_be_read_back(lfh):
    Path("log.txt").write_text(Path("log.txt").read_text("utf-8").replace("=", ""), "utf-8")
    assert lfh("sample log.txt --method motif=2,clique=1 --count 80 --size 3 --out false.csv") == ""
    negatives = list(csv.reader(Path("false.csv").read_text("utf-8").splitlines()))
    assert len(negatives) == 80 and any("Smith, J." in group for group in negatives)
    scored = rows(lfh("score log.txt false.csv --predictor cn"))
    assert [set(row["members"].split(";")) for row in scored] == list(map(set, negatives))
    more = csv.reader(lfh("sample log.txt --size 3 --exclude false.csv").splitlines())
    assert not set(map(frozenset, more)) & set(map(frozenset, negatives))


def test_scores_can_be_read_back_whatever_the_names_hold(lfh):
    names = ["a|b", "c;d", "e,f", 'g"h', "=i", "j k", "#l", "m;n|o", '"p"']
    with Path("odd.txt").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(combinations(names, 3))
    lfh("score odd.txt odd.txt --predictor cn --out scores.csv")
    assert lfh("score odd.txt scores.csv --predictor cn") == Path("scores.csv").read_text()


def test_complete_answers_in_the_users_names_and_keeps_them_text(lfh):
    found = rows(lfh("complete log.txt -k 10 --predictor cn", "Zoë Adams", "007"))
    assert {row["addition"] for row in found} == {"'=SUM(A1)", "Smith, J.", *NAMES[4:12]}
    assert [row["rank"] for row in found] == list(map(str, range(1, 11)))


def test_a_saved_predictor_gives_the_same_answers(lfh):
    first = lfh("suggest log.txt -k 5 --size 3 --containing p20 --save model --predictor fm")
    assert [row["members"].split(";").count("p20") for row in rows(first)] == [1] * 5
    Path("log.txt").unlink()
    assert lfh("suggest model -k 5 --size 3 --containing p20") == first
    assert "holds a fitted factorization_machine" in lfh("suggest model --predictor katz")


def test_blank_lines_line_ends_and_repeated_members_change_nothing(lfh):
    Path("messy.txt").write_bytes(
        "".join("\t".join(g + g[:1]) + "\r\n\r\n" for g in GROUPS).encode()
    )
    assert lfh("suggest messy.txt --predictor katz") == lfh("suggest log.txt --predictor katz")


def test_a_table_with_times(lfh):
    lines = [f"{n},{m},2020-01-{n + 1:02}\n" for n, ms in enumerate(["ab", "ab", "ac"]) for m in ms]
    Path("table.csv").write_text("x,y,z\n" + "".join(lines))
    found = lfh("complete table.csv a --group x --member y --time z --predictor cooccurrence")
    assert [row["addition"] for row in rows(found)] == ["c", "b"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("complete log.txt p5 nobody", "'nobody'"),
        ("complete log.txt", "either"),
        ("score log.txt few.txt", "line 2"),
        ("suggest log.txt --size 99", "size is 99"),
        ("suggest log.txt --predictor magic", "'magic'"),
        ("suggest log.txt --out log.txt --overwrite", "would change the input"),
        ("suggest log.txt --out few.txt", "exists"),
        ("sample log.txt --size 0", "--size is 0"),
        ("sample log.txt --method motif=x", "'motif=x'"),
        ("sample log.txt --method clique --size 9 --out new.csv", "found only 0"),
        ("evaluate few.txt", "few.txt: too few groups"),
        ("evaluate log.txt --sampler uniform", "for analysis"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(lfh, line, message):
    Path("few.txt").write_text("p5 p6\np7 nobody\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    error = lfh(line)
    assert error.startswith("error: ") and message in error and "\n" not in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_southern_women_example(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path / "figure.png")])
    runpy.run_path(Path(__file__).parents[2] / "examples" / "southern_women.py")
    assert f"against {2**18 - 19 - 13:,} non-hyperlinks" in capsys.readouterr().out
    assert (tmp_path / "figure.png").stat().st_size > 10_000


def test_the_options_of_evaluate(lfh):
    def protocol(options):
        lfh(f"evaluate log.txt --in-order --predictor cn --out run --overwrite {options}")
        return json.loads(Path("run/evaluation.json").read_text())["protocol"]

    changed = protocol("--split random --test 0.5 --ratio 2 --queries 7 --seed 3")
    expected = {"split": "random", "ratio": 2, "queries": 7, "seed": 3}
    assert changed.items() >= expected.items() and changed["past_rows"] < 70
    assert "too few groups" in lfh("evaluate log.txt --degree-above 99")


def test_the_options_of_the_other_commands(lfh):
    assert lfh("sample log.txt --seed 1") != lfh("sample log.txt")
    assert 0 < len(lfh("sample log.txt --size 2 --count 999 --allow-fewer").splitlines()) < 999
    suggested = rows(lfh("suggest log.txt --predictor cn --min-size 6"))
    assert min(row["members"].count(";") for row in suggested) == 5
    assert lfh("suggest log.txt --predictor fm --seed 1") != lfh("suggest log.txt --predictor fm")
    known = [" ".join(group) for group in GROUPS if len(group) == 2 and group[0] == "p5"]
    added = rows(lfh("complete log.txt p5 -k 40 --new-only --predictor cn"))
    assert known and not {f"p5 {row['addition']}" for row in added} & set(known)
    Path("asked.txt").write_text("p5 p6\np20 p21\n")
    assert len(rows(lfh("complete log.txt --file asked.txt -k 2 --predictor cn"))) == 4


def test_answers_replace_earlier_ones_and_may_be_parquet(lfh):
    for name in ("s.csv", "s.parquet") * 2:
        assert lfh(f"suggest log.txt -k 3 --predictor cn --out {name}") == ""
    assert pd.read_parquet("s.parquet").score.tolist() == pytest.approx(
        pd.read_csv("s.csv").score.tolist(), rel=1e-5
    )
    assert "exists" in lfh("complete log.txt p5 --out s.csv")
    assert ".csv or .parquet" in lfh("suggest log.txt --out s.xlsx")


def test_control_characters_reach_a_file_but_not_the_terminal(lfh):
    Path("log.txt").write_text(Path("log.txt").read_text("utf-8").replace("p", "p\x1b[2J"), "utf-8")
    for line in ("suggest log.txt --predictor cn", "complete log.txt 007", "sample log.txt"):
        assert "p [2J" in (printed := lfh(line)) and "\x1b" not in printed
    lfh("sample log.txt --out false.csv")
    assert "p\x1b[2J" in Path("false.csv").read_text("utf-8")
