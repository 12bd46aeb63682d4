"""Which cases a run holds."""

from itertools import cycle, product

import torch

from .cases import Case
from .operations import OPERATIONS, all_operations
from .structures import REAL, WITH_LARGE_HYPEREDGES

NAMES = ("quick", "full", "real", "untuned", "scaling", "attention", "members", "members-untuned")


def grid(
    name: str, on_gpu: bool, has_data: bool, threads: list[int] | None, operations: list[str] | None
) -> list[Case]:
    """Each case at each of `threads`. By default the full CPU grid takes 1 and 2 in turn.

    An operation that the grid does not hold is timed at the places of its attention.
    """
    rows = {
        "quick": _quick,
        "full": _full,
        "real": _real,
        "untuned": _untuned,
        "scaling": _scaling,
        "attention": _attention,
        "members": _members,
        "members-untuned": _members_untuned,
    }[name](on_gpu)
    if threads is None and name == "full" and not on_gpu:
        # An odd cycle, so that each operation meets both counts.
        pairs = list(zip(rows, cycle((2, 1, 2))))
    else:
        pairs = list(product(rows, threads or [torch.get_num_threads()]))
    if operations:
        others = [name for name in operations if name not in (*OPERATIONS, "build")]
        places = [(row, count) for row, count in pairs if row[1] == "attention"]
        pairs = [(row, count) for row, count in pairs if row[1] in operations]
        pairs += [((row[0], name, *row[2:]), count) for name in others for row, count in places]
    with_heads = {name for name, timed in all_operations().items() if "H" in timed.shapes}
    cases = [
        Case(
            structure,
            operation,
            0 if operation in ("softmax", "build") else width,
            heads if operation in with_heads else 1,
            "float32" if operation == "build" else dtype,
            count,
        )
        for (structure, operation, width, heads, dtype), count in pairs
        if has_data or structure not in (*REAL, *WITH_LARGE_HYPEREDGES)
    ]
    return list(dict.fromkeys(cases))


Row = tuple[str, str, int, int, str]


def _quick(on_gpu: bool) -> list[Row]:
    structure = "powerlaw-2M" if on_gpu else "powerlaw-50k"
    return [
        *[(structure, operation, 64, 4, "float32") for operation in (*OPERATIONS, "build")],
        ("pubmed_cocitation", "mean", 100, 1, "bfloat16"),
        ("lfh", "mean", 64, 1, "float32"),
        ("lfh", "attention", 64, 4, "float32"),
    ]


def _full(on_gpu: bool) -> list[Row]:
    """Every operation on every structure, at shapes taken in turn from the structure's list."""
    narrow = [(16, 1, "float32"), (32, 4, "bfloat16"), (40, 1, "float32")]
    middle = [(64, 2, "float32"), (100, 4, "float32"), (128, 4, "bfloat16")]
    wide = [(256, 4, "float32"), (512, 8, "float32"), (256, 8, "bfloat16")]
    structures = {
        "uniform-2k": middle + wide[:2],
        "cora_coauthorship": wide + narrow[:2],
        "pubmed_cocitation": middle + narrow[:2],
        "lfh": wide + middle[:2],
        "short-1M": middle + narrow[:2],
        "powerlaw-1M": narrow + middle[:2],
        # Wider rows would take the gathering peers past 24 GB.
        "uniform-5M": [*narrow, middle[0], (32, 2, "float32")],
    }
    if on_gpu:
        del structures["cora_coauthorship"], structures["pubmed_cocitation"]
        structures |= {"powerlaw-10M": middle + wide[:2], "uniform-100M": narrow}
    rows: list[Row] = []
    weighted = ["weighted_mean", "weighted_sum", "max", "reconstruct"]
    for operations in (
        [*weighted, "scores", "softmax", "attention", "build"],
        ["mean", "sum"],
        ["two_hops"],
    ):
        for structure, shapes in structures.items():
            rows += [(structure, op, *shape) for op, shape in zip(operations, cycle(shapes))]
    return rows


def _real(on_gpu: bool) -> list[Row]:
    """Every operation on every real structure, in float32, at a narrow and a wide shape in turn."""
    shapes = [(16, 1), (64, 4), (128, 4), (256, 4)]
    return [
        (structure, operation, *shape, "float32")
        for i, structure in enumerate(REAL)
        for j, operation in enumerate((*OPERATIONS, "build"))
        # On the largest, peers that gather wide rows would need over 20 GB.
        for shape in shapes[(i + j) % 2 : 2 if structure == "tags-math-sx" else 4 : 2]
    ]


def _untuned(on_gpu: bool) -> list[Row]:
    """Structures and widths that no tuning looked at."""
    shapes = {
        "powerlaw-90k": (176, 4, "float32"),
        "square-250k": (88, 2, "float32"),
        "short-120k": (320, 5, "bfloat16"),
        "square-2M": (36, 3, "float32"),
    }
    rows: list[Row] = [
        (name, op, *shape) for (name, shape), op in product(shapes.items(), OPERATIONS)
    ]
    return rows + [("shuffled-800k", op, 96, 2, "float32") for op in ("weighted_mean", "attention")]


def _scaling(on_gpu: bool) -> list[Row]:
    """Tenfold steps beyond the cache, and hubs beside a uniform structure of the same size."""
    sizes = ("10M", "100M") if on_gpu else ("2M", "20M")
    cases = product(("uniform", "powerlaw"), sizes, ("mean", "weighted_mean", "attention"))
    return [(f"{kind}-{size}", op, 128, 4, "float32") for kind, size, op in cases]


def _attention(on_gpu: bool) -> list[Row]:
    """As many nodes as hyperedges, and the head widths that Turbo-GNN has: it needs no padding."""
    shapes = [(128, 4, "float32"), (256, 4, "bfloat16"), (128, 1, "float32")]
    cases = product(("square-200k", "square-5M"), shapes)
    return [(name, "attention", *shape) for name, shape in cases]


def _members(on_gpu: bool) -> list[Row]:
    """The solvers at the shapes that LFH uses, then self-attention from pairs to thousands."""
    rows = [
        ("size30-90k", "solve_nonnegative", 128, 1),
        ("size15-45k", "solve_nonnegative", 1024, 1),
        ("size32-8.2k", "solve_affine", 64, 1),
        ("size32-96k", "solve_affine", 176, 1),
        ("size2-100k", "self_attention", 64, 4),
        ("uniform-50k", "self_attention", 64, 8),
        ("cora_coauthorship", "self_attention", 256, 4),
        ("pubmed_cocitation", "self_attention", 64, 4),
        ("house", "self_attention", 128, 4),
        ("size1000-2k", "self_attention", 32, 2),
        ("pubmed_cocitation", "min", 128, 1),
        ("pubmed_cocitation", "std", 128, 1),
        ("powerlaw-200k", "std", 64, 1),
    ]
    return [(*row, "float32") for row in rows]


def _members_untuned(on_gpu: bool) -> list[Row]:
    """Sizes and widths that no tuning looked at."""
    return [
        ("size20-40k", "solve_nonnegative", 50, 1, "float32"),
        ("size64-32k", "solve_nonnegative", 300, 1, "float32"),
        ("size10-50k", "solve_affine", 20, 1, "float32"),
        ("size48-24k", "solve_affine", 100, 1, "float32"),
        ("news20", "self_attention", 64, 4, "float32"),
        ("powerlaw-20k", "self_attention", 72, 3, "float32"),
        ("square-40k", "self_attention", 96, 2, "bfloat16"),
        ("square-300k", "min", 72, 1, "float32"),
        ("short-150k", "std", 200, 1, "float32"),
    ]
