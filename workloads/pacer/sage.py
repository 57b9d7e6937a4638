"""A GraphSAGE that reads the loader's blocks. It needs the `torch` extra."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from ...models.errors import InputError
from .loader import Minibatch
from .sampler import Block

try:
    import torch
except ModuleNotFoundError:
    raise InputError('GraphSAGE needs torch. In a checkout, run: pip install ".[torch]"') from None


class GraphSage(torch.nn.Module):
    """`widths` runs from the features to the classes, with a layer for each hop."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(2 * inputs, outputs) for inputs, outputs in pairwise(widths)
        )

    def forward(self, rows: torch.Tensor, blocks: Sequence[Block]) -> torch.Tensor:
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            rows = rows.relu() if depth else rows
            sources = torch.as_tensor(block.sources, device=rows.device)
            targets = torch.as_tensor(block.targets, device=rows.device)
            own = rows[: block.width]
            sums = torch.zeros_like(own).index_add_(0, targets, rows.index_select(0, sources))
            means = sums / torch.bincount(targets, minlength=block.width).clamp(min=1)[:, None]
            rows = layer(torch.cat([own, means], dim=1))
        return rows


def train(model: GraphSage, minibatches: Iterable[Minibatch], labels: torch.Tensor) -> list[float]:
    """One step of Adam on each minibatch, and its loss."""
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.003), []
    for minibatch in minibatches:
        scores = model(minibatch.features, minibatch.sample.blocks)
        loss = torch.nn.functional.cross_entropy(scores, labels[minibatch.sample.seeds.tolist()])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses
