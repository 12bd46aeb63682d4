"""A trained predictor of links."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..nn.nearest import nearest
from .learned import Columns, type_names_of
from .link_splits import links_of
from .trained import Trained

_FOR_EACH_NODE, _LOOKED_AT = 5, 32


@dataclass(frozen=True, eq=False)
class Linker(Trained):
    """The model's classifier is the logistic regression on a pair's Hadamard product."""

    def score(self, pairs: Tensor) -> Tensor:
        """For pairs [n, 2], the chance of a link where links and negatives are equally common."""
        pairs = torch.as_tensor(pairs)
        if pairs.dim() != 2 or pairs.shape[1] != 2:
            raise ValueError(f"pairs have shape {list(pairs.shape)}; expected [n, 2]")
        first, second = self.embeddings(pairs.flatten()).unflatten(0, pairs.shape).unbind(1)
        weight, bias = self._regression()
        return ((first * second) @ weight + bias).sigmoid()

    def likeliest(self, count: int = 1000) -> Columns:
        """Up to `count` new links for each two types that have links, the likeliest first. Each
        node of the more numerous type has at most five, so that a few cannot fill the list."""
        graph, x, (weight, bias) = self.graph, self.embeddings(), self._regression()
        links, span = links_of(graph), graph.num_nodes
        known, found, scores = links[:, 0] * span + links[:, 1], [], []
        kinds = {tuple(sorted(kind[:2])) for kind in self.model.encoder.schema.kinds}
        for types in sorted(kinds):
            by_size = sorted(types, key=lambda kind: -graph.counts[kind])
            sources, targets = (torch.arange(*graph.starts[t : t + 2]) for t in by_size)
            near = nearest(x[sources] * weight, x[targets], min(_LOOKED_AT, len(targets)))
            low, high = (
                sources[:, None].minimum(targets[near]),
                sources[:, None].maximum(targets[near]),
            )
            is_new = (near >= 0) & (low != high) & ~torch.isin(low * span + high, known)
            codes = (low * span + high)[is_new & (is_new.cumsum(1) <= _FOR_EACH_NODE)].unique()
            logits = [(x[c // span] * x[c % span]) @ weight + bias for c in codes.split(2**16)]
            best = torch.cat(logits).topk(min(count, len(codes)))
            found.append(codes[best.indices])
            scores.append(best.values)
        logits, order = torch.cat(scores).sort(descending=True, stable=True)
        codes = torch.cat(found)[order]
        return {
            "source": graph.ids_of(codes // span),
            "source_type": type_names_of(graph, codes // span),
            "target": graph.ids_of(codes % span),
            "target_type": type_names_of(graph, codes % span),
            "score": logits.sigmoid().numpy(),
        }

    def _regression(self) -> tuple[Tensor, Tensor]:
        weight, bias = (part.detach().cpu() for part in self.model.classifier.parameters())
        return weight[0], bias[0]
