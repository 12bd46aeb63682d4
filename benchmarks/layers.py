"""Times a training step of each layer beside PyG's and DHG's, after checking that they agree."""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch
from kernels import clocks, report, restart_with_equal_allocators, structures
from kernels.cases import OURS
from kernels.structures import Structure
from torch import Tensor, nn

import lfh_ext.nn
from lfh_ext import Incidence

RAW = "raw index"
CASES = [  # Structure, input width, output width.
    ("uniform-2k", 64, 64),
    ("cora_coauthorship", 1433, 64),
    ("cora_coauthorship", 64, 64),
    ("pubmed_cocitation", 128, 128),
    ("lfh", 128, 128),
    ("powerlaw-1M", 64, 64),
]
Contenders = dict[str, tuple[nn.Module, tuple[Any, ...]]]
"""By name, a layer and its arguments after x."""


def contests(
    structure: Structure, widths: tuple[int, int], compiles: bool
) -> Iterator[tuple[str, Contenders]]:
    index = structure.index
    inc = Incidence(index, structure.num_nodes, structure.num_edges)
    attributes = torch.randn(inc.num_edges, widths[0], device=index.device)

    for name, heads in (("HypergraphConv", 1), ("with attention", 4)):
        options = (widths[0], widths[1] // heads, heads > 1, "node", heads)
        rest = (None, attributes, inc.num_edges)
        ours = lfh_ext.nn.HypergraphConv(*options)
        found: Contenders = {OURS: (ours, (inc, *rest)), RAW: (ours, (index, *rest))}
        if find_spec("torch_geometric"):
            from torch_geometric.nn import HypergraphConv

            theirs = HypergraphConv(*options)
            theirs.load_state_dict(ours.state_dict())
            found["PyG"] = (theirs, (index, *rest))
            if compiles:
                torch.compiler.reset()
                compiled: Any = torch.compile(theirs, dynamic=False)
                found["PyG compiled"] = (compiled, (index, *rest))
        yield name, found

    # DHG merges repeated hyperedges, so here all get the distinct ones.
    groups = list(dict.fromkeys(tuple(group) for group in inc.to_groups() if group))
    distinct = Incidence.from_groups(groups, inc.num_nodes).to(index.device)
    if dhg := find_spec("dhg") and __import__("dhg"):
        hypergraph = dhg.Hypergraph(inc.num_nodes, groups).to(index.device)
    for name in ("HGNNConv", "HGNNPConv"):
        layer = getattr(lfh_ext.nn, name)(*widths, is_last=True)
        found = {OURS: (layer, (distinct,)), RAW: (layer, (distinct.hyperedge_index,))}
        if dhg:
            theirs = getattr(dhg.nn, name)(*widths, is_last=True)
            theirs.load_state_dict(layer.state_dict())
            found["DHG"] = (theirs, (hypergraph,))
        yield name, found

    allset = lfh_ext.nn.AllSetConv(*widths, heads=4)
    yield "AllSetConv", {OURS: (allset, (inc,)), RAW: (allset, (index, inc.num_edges))}


def training_step(layer: nn.Module, x: Tensor, grad: Tensor, *rest: Any) -> Callable[[], Tensor]:
    """Forward, backward to the input and the parameters, and an update of size zero."""
    optimizer = torch.optim.SGD(layer.to(x.device).parameters(), lr=0)

    def step() -> Tensor:
        x.grad = None
        optimizer.zero_grad()
        out = layer(x, *rest)
        out.backward(grad)
        optimizer.step()
        return out

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=torch.device("cpu"))
    parser.add_argument("--data", type=Path, default=os.environ.get("LFH_EXT_TEST_DATA"))
    parser.add_argument("--json", type=Path, help="write every measurement here")
    parser.add_argument("--eager", action="store_true", help="leave compiled PyG out")
    args = parser.parse_args()
    restart_with_equal_allocators()
    for package in ("torch_geometric", "dhg"):
        if not find_spec(package):
            print(f"skipped: {package} is not installed")

    records, ratios = [], defaultdict(list)
    for name, width, out_width in CASES:
        if name in structures.REAL and args.data is None:
            continue
        structure = structures.load(name, args.device, args.data)
        x = torch.randn(structure.num_nodes, width, device=args.device, requires_grad=True)
        grad = torch.randn(structure.num_nodes, out_width, device=args.device)
        for layer, contenders in contests(structure, (width, out_width), not args.eager):
            steps = {
                who: training_step(module, x, grad, *rest)
                for who, (module, rest) in contenders.items()
            }
            expected = steps[OURS](), x.grad
            for step in steps.values():
                torch.testing.assert_close((step(), x.grad), expected, rtol=1e-3, atol=1e-3)
            seconds = clocks.race(steps, clocks.clock_for(args.device), (OURS, RAW))
            records.append(
                {"structure": name, "widths": [width, out_width], "layer": layer} | seconds
            )
            cells = [f"{OURS} {seconds[OURS] * 1e3:8.3f} ms"]
            for who in list(seconds)[1:]:
                ratios[layer, who].append(seconds[who] / seconds[OURS])
                cells.append(f"{who} {ratios[layer, who][-1]:5.2f}x")
            print(f"{name:18}{width:5} ->{out_width:4}  {layer:15}", *cells, sep="  ", flush=True)

    print("\nTime as a multiple of ours with an Incidence:")
    for (layer, who), values in ratios.items():
        print(
            f"{layer:16}{who:14}{geometric_mean(values):6.2f}x geomean, lowest {min(values):.2f}x"
        )
    if args.json:
        result = {"environment": report.environment(args.device), "records": records}
        args.json.write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
