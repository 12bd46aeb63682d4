"""What `lfh train` does, from Python: `python examples/train_lfh.py [graph.npz]`."""

import sys

from lfh_ext.data import generate_graph, read_npz
from lfh_ext.models import Architecture
from lfh_ext.training import RunFolder, Schedule, train

graph = read_npz(sys.argv[1]) if len(sys.argv) > 1 else generate_graph()
folder = RunFolder()
run = train(graph, Architecture(candidates=8), Schedule(epochs=30), seed=0)
folder.save(run)
print("test scores:", run.metrics["test"])
print("saved in", folder.path)

hypergraph = run.model(run.scaler(graph)).hypergraph
members = hypergraph.candidates.table()[0][hypergraph.is_member()[0]]
print("node 0 gathered these nodes of the first type:", graph.ids_of(members).tolist())
