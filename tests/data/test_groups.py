"""Logs of groups."""

import gzip
import re

import pandas as pd
import pytest

from lfh_ext.data import read_candidates, read_groups

GROUPS = [["Ann Lee", "Bo"], ["007", "Bo", "Zoë"], ["Bo", "NA"]]
BENSON = {
    "nverts": "3\n3\n2\n",
    "simplices": "2\n1\n2\n3\n2\n4\n2\n5\n",
    "times": "30\n10\n20\n",
    "node-labels": "1 Ann Lee\n2 Bo\n3 007\n4 Zoë\n5 NA\n6 Unused\n",
}


def groups_of(hypergraph):
    return [sorted(group) for group in hypergraph.to_groups()]


def write_benson(write, **changes):
    for part, text in (BENSON | changes).items():
        write(text, f"log/log-{part}.txt")
    return "log"


def test_benson_plain_gzipped_and_from_windows(write):
    for part, text in BENSON.items():
        write(gzip.compress(text.replace("\n", "\r\n\r\n").encode()), f"zipped/a-{part}.txt.gz")
    for source in (write_benson(write), "zipped", "zipped/a", "log/log-nverts.txt"):
        found = read_groups(source)
        assert (groups_of(found), found.times.tolist()) == (GROUPS, [30, 10, 20])
    repeated = BENSON["node-labels"].replace("NA", "Bo")
    found = read_groups(write_benson(write, **{"node-labels": repeated}))
    assert found.node_ids.tolist() == [1, 2, 3, 4, 5]
    assert found.numbers_of(["2", 5]).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"times": "1\n2\n"}, "log-times.txt has 2 times, but log-nverts.txt has 3"),
        ({"nverts": "3\n3\n3\n"}, "has 8 ids, but the sizes in log-nverts.txt add up to 9"),
        ({"times": "1\n\nsoon\n3\n"}, "log-times.txt: line 3: 'soon' is not a whole number"),
        ({"simplices": "1\n0\n" + "2\n" * 6}, "log-simplices.txt: line 2: 0 is out of range"),
        ({"simplices": "1\n7\n" + "2\n" * 6}, "log-simplices.txt: line 2: id 7 is out of range"),
    ],
)
def test_bad_benson_files_are_named(write, changes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_groups(write_benson(write, **changes))


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee,Bo\n007,Bo,Zoë,Bo\nBo,NA",
        "\ufeff# A comment\r\nAnn Lee; Bo;\r\n\r\n;;\r\n007; Bo; Zoë\r\nBo; NA;\r\n",
        "Ann Lee\tBo\n007\tBo\tZoë\nBo\tNA\n",
        '"Ann Lee" Bo\n007  Bo Zoë\nBo NA\n',
        "members\nAnn Lee;Bo\n007|Bo|Zoë\nBo;NA\n",
        "Log\n\nGroup;Member\nb;Ann Lee\na;007\nb;Bo\na;Bo\na;Zoë\nc;Bo\nc;NA\nc;NA\n",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_lines_and_plain_tables(write, text, name):
    assert groups_of(read_groups(write(text, name))) == GROUPS


def test_tables_with_times(write):
    days = ["03.01.1970", "1 Jan 1970", "1970-01-02 00:00:01"]
    lists = pd.DataFrame({"paper": ["x", "y", "z"], "who": GROUPS, "when": days})
    lists.explode("who").to_csv("long.csv", index=False)
    for found in (
        read_groups(lists, member="who", time="when"),
        read_groups("long.csv", group="paper", member="WHO", time="when"),
    ):
        assert (groups_of(found), found.times.tolist()) == (GROUPS, [172_800_000, 0, 86_401_000])
    with pytest.raises(ValueError, match="it has the columns paper, who, when; name those"):
        read_groups("long.csv")
    with pytest.raises(ValueError, match="gives every group one member"):
        read_groups("long.csv", member="who")
    with pytest.raises(ValueError, match="column 'time', row 3: 'soon' is not a number or a date"):
        read_groups(write("members,time\na;b,1\na;c,soon\n"), time="time")


@pytest.mark.parametrize(
    "time", ["1/1/70 24:00", "1970-01-01 23:59:60", "Jan 1, 1970 11:00 p.m. -01:00", "02.01.70"]
)
def test_rare_spellings_of_a_time(time):
    frame = pd.DataFrame({"members": ["a;b"], "time": [time]})
    assert read_groups(frame, time="time").times.tolist() == [86_400_000]


def test_candidates_are_read_in_the_logs_numbers(write):
    log = read_groups(write_benson(write))
    assert read_candidates(write("Zoë,Bo\n", "c.txt"), log).to_groups() == [[1, 3]]
    assert read_candidates(write("Ann Lee\n", "c.txt"), log).to_groups() == [[0]]
    with pytest.raises(ValueError, match=r"c\.txt: line 3: unknown name 'Zoe'; did you mean 'Zoë'"):
        read_candidates(write("Bo,NA\n\nBo,Zoe\n", "c.txt"), log)


@pytest.mark.parametrize(
    ("source", "nodes", "edges", "first"),
    [
        ("temporal/email-Enron", 143, 10_883, "phillip.allen@enron.com"),
        ("temporal/short-2-tags-math-sx", 862, 32_378, 1),
        ("hypergraph/cora_cocitation.npz", 2708, 1579, 0),
        ("hif/datasets/publications_main_component.hif.json", 108, 33, None),
    ],
)
def test_public_logs(datasets, source, nodes, edges, first):
    found = read_groups(datasets / source)
    assert (len(found.node_ids), len(found.edge_ids)) == (nodes, edges)
    assert first is None or found.node_ids[0] == first
    assert (found.times is None) == source.endswith(".npz")


def test_our_own_answers_are_candidates_whatever_the_separator_of_the_log(write):
    known = read_groups([["a", "b;c", "d"]])
    answers = write('members,score\n"a;""b;c""",0.5\na;d,0.25\n', "scores.csv")
    assert read_candidates(answers, known, ",").to_groups() == [[0, 1], [0, 2]]
