"""Learning from heterogeneity: a network that builds its own typed hyperedges."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from ..encoding import Encoder, Inputs
from ..graph import Graph
from ..graph.relations import Relations
from ..nn import Candidates, CandidateSearch, Hypergraph
from ..nn.pairwise.typed_linear import XavierLinear
from .architecture import Architecture
from .fusion import Dropout, Fusion
from .hypergraph_layer import HypergraphLayer, described


class Output(NamedTuple):
    """A row for each master, or for every node."""

    logits: Tensor
    embeddings: Tensor
    hypergraph: Hypergraph | None
    """The last layer's, with every layer's losses. None for the fusion network alone."""


class LFH(nn.Module):
    """The paper's network (Eqs. 3-16): a fusion, hypergraph layers and a classifier.

    Args:
        source: a fitted `Encoder`, or the graph to fit one to.
        num_classes: the columns of the logits.
        architecture: by default `Architecture()`.
        fusion: a module of your own, as `Fusion` describes.

    Example:
        >>> from lfh_ext.data import generate_graph
        >>> graph = generate_graph((30, 20, 4))
        >>> LFH(graph, 3)(graph).logits.shape
        torch.Size([54, 3])
    """

    def __init__(
        self,
        source: Graph | Encoder,
        num_classes: int,
        architecture: Architecture | None = None,
        fusion: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.architecture = arch = architecture or Architecture()
        self._encoded: tuple[Graph, Inputs] | None = None
        if isinstance(source, Graph):
            focus = source.node_type.cpu()[source.is_labelled.cpu()].unique().tolist()
            encoder, inputs = fit_encoder(source, focus or None, arch, fusion is not None)
            self._encoded = source, inputs
            source = encoder
        self.encoder, types = source, list(source.node_counts)
        self.num_classes, self.sets = num_classes, arch.sets_among(types)
        self.fusion = Fusion(source, arch, fusion)
        self.classifier = nn.Sequential(
            Dropout(arch.dropout), XavierLinear(arch.dimensions, num_classes)
        )
        layers = nn.ModuleList(
            HypergraphLayer(arch, len(types), len(self.sets)) for _ in range(arch.attention_layers)
        )
        self.layers = cast(Sequence[HypergraphLayer], layers)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.inference_mode(False)  # What is remembered may be trained on later.
    def encode(self, graph: Graph) -> Inputs:
        """The graph's inputs, on the model's device. The latest are remembered."""
        if self._encoded is None or self._encoded[0] is not graph:
            self._encoded = graph, self.encoder(graph)
        if self._encoded[1].content.device != self.device:
            self._encoded = graph, self._encoded[1].to(self.device)
        return self._encoded[1]

    def masters_for(self, relations: Relations, nodes: Tensor) -> Tensor:
        """The masters of all hyperedges that the outputs at the sorted `nodes` may depend on."""
        return torch.arange(relations.num_nodes) if self.architecture.reads_others else nodes

    def search_for(self, relations: Relations, masters: Tensor | None = None) -> CandidateSearch:
        """The search for the candidates of the sorted `masters`; by default of all nodes."""
        count = self.architecture.candidates
        count = relations.num_nodes if count == "all" else count
        return CandidateSearch(relations, masters, self.sets, count, self.device)

    def find_candidates(self, x: Tensor, inputs: Inputs, search: CandidateSearch) -> Candidates:
        """From the fusion's embeddings. All layers share them, and each picks its members."""
        return self.layers[0].construction.find_candidates(described(x, inputs.content), search)

    def forward(
        self,
        graph: Graph | Inputs,
        candidates: Candidates | None = None,
        historical: tuple[Tensor, Tensor] | None = None,
    ) -> Output:
        """Classifies the masters.

        Args:
            graph: a graph of the encoder's types, or its inputs.
            candidates: without them, every node is a master and they are searched for afresh.
            historical: some nodes, and earlier embeddings that stand in for the fusion's.
        """
        inputs = self.encode(graph) if isinstance(graph, Graph) else graph
        x = self.fusion(inputs)
        x = out = x if historical is None else x.index_copy(0, *historical)
        hypergraph, losses = None, []
        for layer in self.layers:
            candidates = candidates or self.find_candidates(
                x, inputs, self.search_for(inputs.relations)
            )
            if hypergraph is not None:
                x = x.index_copy(0, candidates.masters.nodes, out)
            out, hypergraph = layer(x, inputs.content, candidates, inputs.relations.counts)
            losses.append(hypergraph.losses)
        if hypergraph is not None and len(losses) > 1:
            hypergraph = hypergraph._replace(losses=torch.stack(losses).mean(0))
        return Output(self.classifier(out), out, hypergraph)


def fit_encoder(
    graph: Graph,
    focus: Sequence[int] | None,
    architecture: Architecture,
    has_module: bool = False,
    relations: Relations | None = None,
) -> tuple[Encoder, Inputs]:
    """Fits the encoder that an architecture needs.

    Args:
        focus: the labelled types. None is for links: all types are predicted, content comes from
            the best linked, and degrees and missing links count for more.
        has_module: whether the fusion is a module of the user's.
        relations: the graph's, if they are built already.

    Returns:
        The encoder, and its inputs for this graph.
    """
    passes_messages = has_module or architecture.fusion_layers > 0
    shape = (architecture.path_hops, architecture.dimensions, passes_messages)
    if focus is not None:
        return Encoder.fit(graph, focus, *shape, relations)
    ends = graph.node_type[graph.edge_index.flatten().long()]
    by_links = (-ends.bincount(minlength=len(graph.counts))).argsort(stable=True)
    return Encoder.fit(graph, by_links.tolist(), *shape, relations, degree_weight=2.0, masked=False)
