"""Each peer's way to do each operation, with all that can be prepared done before the clock starts.

The index comes sorted as the operation likes it (by hyperedge to aggregate, by node otherwise), so
no peer pays for a permutation of its inputs, except in the "shuffled" structures.
"""

from .base import Compiled, Peer
from .gathering import CompiledPyG, PyG, SegmentReduce
from .libraries import DGL, Scipy, TurboGNN
from .sparse import EmbeddingBag, EmbeddingBagAutograd, SparseCSR

PEERS: dict[str, type[Peer]] = {
    "embedding_bag": EmbeddingBag,
    "embedding_bag autograd": EmbeddingBagAutograd,
    "sparse CSR": SparseCSR,
    "segment_reduce": SegmentReduce,
    "PyG": PyG,
    "PyG compiled": CompiledPyG,
    "batched torch": Peer,
    "batched torch compiled": Compiled,
    "DGL": DGL,
    "scipy": Scipy,
    "Turbo-GNN": TurboGNN,
}
