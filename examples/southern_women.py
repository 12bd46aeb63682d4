"""Fig. 1 of Patil, Sharma and Murty (2020): 18 women, their events, and every group that never met.

Usage: python examples/southern_women.py [FIGURE.png]
"""

import sys

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from lfh_ext import Incidence, hyperlink

graph = nx.davis_southern_women_graph()
women = graph.graph["top"]
# Two of the 14 events had the same guests.
events = list(dict.fromkeys(frozenset(map(women.index, graph[e])) for e in graph.graph["bottom"]))
inc = Incidence.from_groups(events, len(women))

# Every set of two or more women that was not an event, from the bits of its number.
numbers = np.setdiff1d(np.arange(2 ** len(women)), [sum(1 << w for w in e) for e in events])
bits = numbers[:, None] >> np.arange(len(women)) & 1
bits = bits[bits.sum(axis=1) >= 2]
sizes = bits.sum(axis=1)
density = hyperlink.edge_density(inc, Incidence(np.stack(bits.T.nonzero()))).numpy()
print(f"{len(events)} distinct hyperlinks against {len(bits):,} non-hyperlinks")

figure = Figure(figsize=(14, 4.4), layout="constrained")
attendance, counts, regions = figure.subplots(1, 3)
attendance.imshow(inc.to_scipy().toarray(), cmap="Greys", aspect="auto")
attendance.set_yticks(range(len(women)), women)
attendance.set_xticks(range(len(events)), range(1, len(events) + 1))
attendance.set(title="(a) the hypergraph", xlabel="event")

# A bar's height is its count, on a log scale; its bands are the shares of each density.
for size in np.unique(sizes):
    values, of_value = np.unique(density[sizes == size], return_counts=True)
    heights = np.log10(of_value.sum() + 1) * of_value / of_value.sum()
    counts.bar(size, heights, bottom=heights.cumsum() - heights, color=colormaps["viridis"](values))
event_sizes, of_size = np.unique(list(map(len, events)), return_counts=True)
counts.plot(event_sizes, np.log10(of_size + 1), "r*", markersize=10, label="hyperlinks")
counts.set(
    title="(b) non-hyperlinks", xlabel="size", ylabel="log10(1 + count)", xticks=range(2, 19, 2)
)
counts.legend()
figure.colorbar(ScalarMappable(cmap="viridis"), ax=counts, label="edge density")

regions.plot(*np.unique([sizes, density], axis=1), "_", color="0.75", markersize=14, label="all")
for shift, (method, colour) in enumerate({"sized": "C0", "motif": "C6", "clique": "C2"}.items()):
    negatives = hyperlink.sample_negatives(inc, method, 300)
    found = hyperlink.edge_density(inc, negatives)
    print(f"{method} negatives have a mean edge density of {found.mean():.2f}")
    regions.plot(negatives.edge_degrees() + (shift - 1) / 4, found, ".", color=colour, label=method)
regions.set(
    title="(c) where each sampler draws",
    xlabel="size",
    ylabel="edge density",
    xticks=range(2, 19, 2),
)
regions.legend(loc="lower right")

path = sys.argv[1] if len(sys.argv) > 1 else "southern_women.png"
figure.savefig(path, dpi=110)
print(f"Wrote {path}")
