"""Named datasets, HGB, arrays on disk and generated graphs."""

import collections
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.linear_model import LogisticRegression

from lfh_ext.data import (
    Format,
    generate_graph,
    is_table,
    read_graph,
    read_groups,
    read_npz,
    register_format,
)
from lfh_ext.data.named.converted import SOURCES, counts_of
from lfh_ext.data.read import FORMATS


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a server on the loopback address offers, as the only source of downloads."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("LFH_EXT_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("LFH_EXT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    yield folder
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["acm", "dblp", "imdb"])
def test_a_named_graph_is_downloaded_once_and_equals_its_npz(datasets, served, name):
    archive = Path(shutil.copy(datasets / "raw" / f"gtn-{name}.zip", served))
    graph, expected = read_graph(name).graph, read_npz(datasets / "hetero" / f"{name}.npz")
    assert list(graph.node_counts.items()) == list(expected.node_counts.items())
    assert graph.edge_type_names == expected.edge_type_names
    assert torch.equal(graph.features.indices(), expected.features.indices())
    for part in ("edge_index", "edge_type", "labels"):
        assert torch.equal(getattr(graph, part), getattr(expected, part))
    assert all(map(torch.equal, graph.split, expected.split))
    archive.unlink()
    assert read_graph(name.upper()).graph.num_nodes == graph.num_nodes


def write_as_published(folder, name, arrays):
    """The arrays in the layout that the authors' own loaders read."""
    (folder / "splits").mkdir(parents=True)
    parts = [arrays[f"x_{part}"] for part in ("data", "indices", "indptr")]
    x, y = scipy.sparse.csr_matrix(tuple(parts), tuple(arrays["x_shape"])), arrays["y"]
    if name == "aminer":
        np.save(folder / "labels.npy", y[y >= 0])
        for file, edge_type in (("pa.txt", 0), ("pr.txt", 2)):
            pairs = arrays["edge_index"][:, arrays["edge_type"] == edge_type]
            np.savetxt(folder / file, pairs.T - [0, pairs[1].min()], "%d", "\t")
        for part in ("train", "val", "test"):
            np.save(folder / f"{part}_60.npy", arrays[f"{part}_idx"])
        return
    nodes, edges = arrays["hyperedge_index"].astype(int)
    if name == "house":
        seats = {"new_id": nodes + 1, "party": y[nodes] + 1, "session": edges // 30}
        pd.DataFrame(seats | {"committee": edges % 30}).to_csv(folder / "house_committees.csv")
    elif name == "ntu2012":
        np.savetxt(folder / "NTU2012.content", np.c_[range(len(y)), x.toarray(), y], "%.9g")
        np.savetxt(folder / "NTU2012.edges", np.c_[nodes, edges + len(y)], "%d")
    else:
        groups = collections.defaultdict(set)
        for node, edge in zip(nodes, edges.tolist(), strict=True):
            groups[f"author {edge}"].add(node)
        split = {part: list(arrays[f"{part}_idx"]) for part in ("train", "test")}
        files = {"features": x, "labels": y.tolist(), "hypergraph": groups, "splits/1": split}
        for file, content in files.items():
            (folder / f"{file}.pickle").write_bytes(pickle.dumps(content, 3))


@pytest.mark.parametrize("name", ["cora_coauthorship", "ntu2012", "house", "aminer"])
def test_a_benchmark_of_loose_files_is_converted_once(datasets, served, name):
    [path] = datasets.glob(f"*/{name}.npz")
    write_as_published(served / name, name, dict(np.load(path)))
    graph, expected = read_graph(name.replace("_", "-")).graph, read_npz(path)
    assert graph.node_counts == expected.node_counts
    assert torch.equal(graph.labels, expected.labels)
    assert {*map(tuple, graph.edge_index.T.tolist())} == {
        *map(tuple, expected.edge_index.T.tolist())
    }
    assert name == "house" or torch.equal(graph.features.to_dense(), expected.features.to_dense())
    assert all(map(torch.equal, graph.split or (), expected.split or ()))
    shutil.rmtree(served / name)
    assert read_graph(name).graph.num_nodes == graph.num_nodes


def test_the_counts_of_the_benchmarks_are_checked(datasets, served):
    for name, source in SOURCES.items():
        assert counts_of(np.load(*datasets.glob(f"*/{name}.npz"))) == source.counts
    (served / "house").mkdir()
    (served / "house/house_committees.csv").write_text("new_id,party,session,committee\n1,1,1,1\n")
    with pytest.raises(ValueError, match=r"it has \(1, 100, 1, 1\) nodes, features"):
        read_graph("house")


def test_a_named_log(datasets, served):
    shutil.copytree(
        datasets / "temporal" / "email-Enron", served / "email-Enron", copy_function=shutil.copyfile
    )
    assert read_groups("email-enron").incidence.num_edges == 10_883


def test_a_failed_download_says_where_to_put_the_file(served):
    target = served.parent / "cache" / "gtn-acm.zip"
    with pytest.raises(ValueError, match=f"cannot download .* put it at {re.escape(str(target))}"):
        read_graph("acm")
    (served / target.name).write_text("other")
    with pytest.raises(ValueError, match="SHA-256 is not the expected one"):
        read_graph("acm")
    assert list(target.parent.iterdir()) == []
    target.write_text("other")
    with pytest.raises(ValueError, match="is damaged"):
        read_graph("acm")
    with pytest.raises(ValueError, match="did you mean 'dblp'"):
        read_graph("dbpl")


@pytest.mark.parametrize(
    "head", [b"Content-Length: 900\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nff\r\n"]
)
def test_a_download_that_is_cut_short_says_so(served, monkeypatch, head):
    def stop_early(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + head + b"the start")

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", stop_early)
    with pytest.raises(ValueError, match=r"cannot download .*it was cut short"):
        read_graph("acm")
    assert list(served.parent.glob("cache/*")) == []


def test_a_format_from_outside_the_package(write, monkeypatch):
    """The recipe of docs/extending.md."""
    monkeypatch.setattr("lfh_ext.data.read.FORMATS", list(FORMATS))

    def read_feather(path, request):
        return pd.read_feather(path)

    register_format(Format("feather", "Feather", files=["*.feather"], table=read_feather))

    pd.DataFrame({"area": ["db", "ml"], "members": ["Ann;Bo", "Bo"]}).to_feather("a.feather")
    dataset = read_graph("a.feather", label="area", link="members")
    assert dataset.graph.node_counts == {"row": 2, "members": 2}
    assert dataset.encoding.extend(dataset.graph, "a.feather")[1].tolist() == [0, 1]
    assert read_groups("a.feather").to_groups() == [["Ann", "Bo"], ["Bo"]]
    assert is_table("a.feather") and not is_table("a.npz")


def test_a_pickle_in_an_archive_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("edges.pkl", pickle.dumps(MakesAFolder()))
    with pytest.raises(ValueError, match="mkdir, which is not plain data"):
        read_graph(tmp_path / "a.zip")
    assert not (tmp_path / "made").exists()


HGB = {
    "node.dat": "0\tA film\t0\t1,0\n2\t\t1\n1\tB\t0\t0,2.5\n3\tC\t0\t0,0\n",
    "link.dat": "0\t2\t0\t1.0\r\n2\t1\t1\t0.5\r\n",
    "label.dat": "0\tA film\t0\t0,2\n1\tB\t0\t1\n",
    "label.dat.test": "3\tC\t0\t2\n",
}


def test_hgb_with_several_labels_from_a_folder_and_a_zip(write):
    for name, text in HGB.items():
        write(text, f"hgb/IMDB/{name}")
    for source in ("hgb/IMDB", "hgb", shutil.make_archive("a", "zip", "hgb")):
        dataset = read_graph(source)
        graph = dataset.graph
        assert graph.ids.tolist() == [0, 1, 3, 2]
        assert graph.features.to_dense().tolist() == [[1, 0], [0, 2.5], [0, 0], [0, 0]]
        assert graph.labels.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 1], [-1] * 3]
        assert [part.tolist() for part in graph.split] == [[0, 1], [], [2]]
        assert (graph.edge_index.tolist(), graph.edge_weight.tolist()) == (
            [[0, 3], [3, 1]],
            [1, 0.5],
        )


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("node.dat", "1\tD\t1", "node.dat: line 5: id 1 is repeated"),
        ("node.dat", "4\tD\t0\t1", "node.dat: line 5: its features are not as many"),
        ("node.dat", "4\tD\t0\t1,x", "node.dat: line 5: 'x' is not a number"),
        ("link.dat", "0\t9\t0\t1", "link.dat: line 3: node 9 is not in node.dat"),
        ("link.dat", "0 2 0 1", "link.dat: line 3: it has 1 fields"),
        ("label.dat.test", "1\tB\t0\t1", "node 1 is in both the train and the test split"),
    ],
)
def test_a_bad_hgb_line_is_named(write, name, line, message):
    for file, text in HGB.items():
        write(text + line * (file == name), f"hgb/{file}")
    with pytest.raises(ValueError, match=message):
        read_graph("hgb")


def test_hgb_dblp(datasets):
    graph = read_graph(datasets / "raw" / "hgb-dblp.zip").graph
    assert graph.node_counts == {"author": 4057, "paper": 14328, "term": 7723, "venue": 20}
    assert (graph.edge_index.shape[1], *map(len, graph.split)) == (239_566, 1217, 0, 2840)
    assert graph.labels[:4057].bincount().tolist() == [1197, 745, 1109, 1006]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_folder_of_arrays_is_mapped_and_needs_no_library_for_tables(tmp_path, dtype):
    arrays = {"x": np.eye(3, dtype=dtype), "y": [0, 1, -1], "node_type": [0, 0, 1]}
    for name, array in (arrays | {"edge_index": [[0], [2]]}).items():
        np.save(tmp_path / f"{name}.npy", array)
    graph = read_graph(tmp_path).graph
    [line] = [
        line
        for line in Path("/proc/self/maps").read_text().splitlines()
        if str(tmp_path / "x.npy") in line
    ]
    first, end = (int(address, 16) for address in line.split()[0].split("-"))
    assert first <= graph.features.data_ptr() < end
    script = "import sys, lfh_ext; lfh_ext.data.read_graph(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], text=True, cwd=Path(__file__).parents[2]
    )
    assert not {"pyarrow", "pandas", "msgspec"} & set(loaded.split())


def test_in_a_power_law_graph_links_tell_more_than_words():
    graph = generate_graph((6000, 4000, 50), classes=5, words=500, edges=100_000)
    sources, targets = graph.edge_index.numpy()
    degrees = np.bincount(targets)[6000:10_000]
    assert 95_000 < len(sources) <= 100_000
    assert degrees.max() > 20 * np.median(degrees)
    x, y = graph.features.to_dense().numpy()[:6000], graph.labels.numpy()[:6000]
    links = scipy.sparse.csr_array((np.ones(len(sources)), (sources, targets)))[:6000]
    alone, linked = (
        LogisticRegression(C=0.05).fit(f[:4000], y[:4000]).score(f[4000:], y[4000:])
        for f in (x, scipy.sparse.hstack([scipy.sparse.csr_array(x), links], "csr"))
    )
    assert 0.25 < alone < linked - 0.08 < 0.8
