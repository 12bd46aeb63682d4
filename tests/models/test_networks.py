"""The ready networks: their one interface, and the functions that their authors publish."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch

from lfh_ext import Incidence, kernels, models, transforms
from lfh_ext.nn import SparseFeatures
from tests.kernels.cases import assert_near, random_index

NAMES = [
    name
    for name in models.__all__
    if models.HypergraphNetwork in getattr(getattr(models, name), "__mro__", ())[1:]
]
each_network = pytest.mark.parametrize("name", NAMES)


def network(name, **options):
    torch.manual_seed(0)
    if name == "EDHNN":
        options |= {"num_layers": 2, "mlp_layers": (2, 2, 2), "alpha": 0.5}
    return getattr(models, name)(6, 16, 3, **options).eval()


def problem(nodes=20, edges=9):
    return torch.randn(nodes, 6), Incidence(random_index(nodes, edges, 40), nodes, edges)


@each_network
@pytest.mark.parametrize("level", ["node", "hyperedge", "hypergraph"])
def test_a_batch_gives_each_hypergraphs_own_rows(torch_device, name, level):
    model = network(name, level=level).to(torch_device)
    xs, parts = zip(problem(), problem(7, 12), problem(11, 3), strict=True)
    xs, parts = [x.to(torch_device) for x in xs], [part.to(torch_device) for part in parts]
    expected = torch.cat([model(x, part) for x, part in zip(xs, parts, strict=True)])
    assert expected.shape == ({"node": 38, "hyperedge": 24, "hypergraph": 3}[level], 3)
    x, index = torch.cat(xs), Incidence.batch(parts).hyperedge_index
    batch = torch.repeat_interleave(torch.tensor([20, 7, 11])).to(torch_device)
    found = [model(x, parts), model(x, index, batch, 24), model(x.to_sparse(), parts, batch)]
    assert_near(found, [expected] * 3, 1e-4)


@each_network
def test_every_parameter_learns_and_is_saved(name):
    model, (x, inc) = network(name, level="hyperedge").train(), problem()
    model(SparseFeatures.of(x), inc).square().sum().backward()
    assert [key for key, value in model.named_parameters() if not value.grad.any()] == []
    assert not torch.equal(model(x, inc), model(x, inc))
    expected, fresh = model.eval()(x, inc), copy.deepcopy(model)
    fresh.reset_parameters()
    assert not torch.allclose(fresh(x, inc), expected)
    fresh.load_state_dict(model.state_dict())
    assert torch.equal(fresh(x, inc), expected)
    assert torch.equal(pickle.loads(pickle.dumps(model))(x, inc), expected)


@each_network
@pytest.mark.parametrize("sparse", [False, True])
def test_half_precision_stays_near(torch_device, name, sparse):
    model, (x, inc) = network(name).to(torch_device), problem()
    x, inc = x.bfloat16().float().to(torch_device), inc.to(torch_device)
    given = SparseFeatures.of if sparse else torch.clone
    expected = model(x, inc)
    with torch.autocast(torch_device.type, torch.bfloat16):
        mixed = model(given(x), inc)
    mixed.sum().backward()
    assert_near([mixed, model.bfloat16()(given(x.bfloat16()), inc)], [expected] * 2, 0.1)


@pytest.mark.parametrize("name", ["EDHNN", "AllDeepSets", "HyperGCN"])
def test_networks_export_and_compile(name):
    (x, inc), (_, other) = problem(), problem()
    model = network(name, level="hypergraph")
    features = SparseFeatures.of(x)
    exported = torch.export.export(model, (features, inc)).module()
    torch.testing.assert_close(exported(features, other), model(x, other))
    torch._dynamo.reset()
    model = network(name, self_loops=False)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(features, inc), model(x, inc))


def test_self_loops_are_the_transforms_also_when_compiled():
    model, plain, (x, inc) = network("UniGCN"), network("UniGCN", self_loops=False), problem()
    expected = plain(x, transforms.add_self_loops(inc, skip_existing=False))
    torch._dynamo.reset()
    assert_near(
        [torch.compile(model, backend="eager")(x, inc), model(x, inc)], [expected] * 2, 1e-6
    )
    assert not plain(x, inc)[-1].any()


@pytest.mark.parametrize("pool", ["mean", "sum", "max", "min", "std"])
def test_the_head_reads_the_pooled_nodes(pool):
    model, (x, inc) = network("HGNN", level="hyperedge", pool=pool, self_loops=False), problem()
    pooled = kernels.aggregate(model.encode(x, inc).relu(), inc, reduce=pool)
    torch.testing.assert_close(model(x, inc), model.head(pooled))


def test_hypergcn_keeps_its_graph_only_when_asked():
    (x, inc), (other_x, other) = problem(), problem()
    fresh, cached = network("HyperGCN"), network("HyperGCN", cached=True)
    for structure in (inc, other):
        torch.testing.assert_close(cached(x, structure), fresh(x, structure))
    assert not torch.allclose(cached(other_x, inc), fresh(other_x, inc))
    assert not torch.allclose(network("HyperGCN", fast=False)(x, inc), fresh(x, inc))


@pytest.mark.parametrize("name", ["HGNN", "HGNNP", "UniGCN", "UniSAGE"])
def test_dhgs_networks_load(name):
    dhg = pytest.importorskip("dhg")
    groups, x = [[0, 1, 2], [2, 3], [1, 3, 4]], torch.randn(6, 6)
    theirs = getattr(dhg.models, name)(6, 16, 3).eval()
    ours = network(name, bias=True, self_loops=False)
    ours.load_state_dict(theirs.state_dict())
    expected = theirs(x, dhg.Hypergraph(6, groups))
    torch.testing.assert_close(ours(x, Incidence.from_groups(groups, 6)), expected)


def test_bad_arguments_are_named():
    for options, message in [
        ({"level": "graph"}, "level is 'graph'"),
        ({"pool": "add"}, "pool is 'add'"),
        ({"dropout": 2}, "dropout is 2"),
        ({"num_layers": 0}, "num_layers is 0"),
        ({"heads": 5}, "multiple of heads"),
    ]:
        with pytest.raises(ValueError, match=message):
            network("UniGAT", **options)
    x, inc = problem()
    with pytest.raises(ValueError, match="expected 6 columns"):
        network("EDHNN")(x[:, :4], inc)
    with pytest.raises(ValueError, match=r"batch has shape \[3\]; expected \[20\]"):
        network("EDHNN", level="hypergraph")(x, inc, torch.zeros(3).long())


def test_the_networks_need_only_torch_and_numpy():
    others = "{'scipy', 'sklearn', 'pandas', 'faiss', 'lightgbm', 'msgspec', 'torch_geometric'}"
    code = f"import sys; from lfh_ext.models import EDHNN; assert not {others} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
