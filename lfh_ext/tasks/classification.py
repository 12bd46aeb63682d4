"""What the tasks that classify share: their loss, and small tools."""

from collections.abc import Sequence

from scipy.sparse import csr_array, vstack
from torch import Tensor

from ..encoding import Encoder
from ..encoding.inputs import Features, as_scipy
from ..engine.head import Head
from ..graph import Graph
from ..nn.lfh.united_loss import label_losses


class LogitHead(Head):
    """Cross-entropy, for targets that are classes [n], or 0 and 1 [n, C]."""

    output_scales = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return label_losses(outputs, targets)

    def accuracies(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if targets.dim() == 1:
            return outputs.argmax(1) == targets
        return ((outputs > 0) == targets).all(1)


def feature_rows(
    encoder: Encoder, features: Sequence[Features], graph: Graph, nodes: Tensor
) -> csr_array:
    """The nodes' scaled features, in the graph's columns."""
    types, blocks = graph.node_type[nodes], []
    for node_type in types.unique().tolist():
        own = nodes[types == node_type] - graph.starts[node_type]
        rows = csr_array(as_scipy(features[node_type].index_select(0, own)))
        arrays = (rows.data, encoder.scales[node_type].columns[rows.indices], rows.indptr)
        blocks.append(csr_array(arrays, (rows.shape[0], max(encoder.num_features, 1))))
    return vstack(blocks, "csr")[types.argsort(stable=True).argsort().numpy()]
