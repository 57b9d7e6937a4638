"""A store of real weights: experts are computed from its slots and from nowhere else."""

from collections.abc import Sequence

import numpy as np

from .blocks import Block, torch
from .selection import Routing
from .store import Device, Store


class TensorStore(Store):
    def __init__(self, device: Device, blocks: Sequence[Block], place: torch.device) -> None:
        super().__init__(device)
        self._blocks = blocks
        self.pool = {
            name: torch.empty((device.slots, *weight.shape[1:]), dtype=weight.dtype, device=place)
            for name, weight in blocks[0].weights.items()
        }

    def _copy(self, key: int, slot: int) -> int:
        layer, expert = divmod(key, self.device.width)
        experts = self._blocks[layer].experts
        return sum(
            slots[slot].copy_(getattr(experts, name).data[expert]).nbytes
            for name, slots in self.pool.items()
        )

    def compute(
        self, layer: int, hidden: torch.Tensor, routing: Routing, weights: torch.Tensor
    ) -> torch.Tensor:
        """The layer's output, added up in the order that the model itself uses."""
        module, choices = self._blocks[layer].experts, weights.shape[1]
        chosen = np.where(routing.shares > 0, routing.experts, -1).ravel()
        outputs = hidden.new_zeros(len(chosen), hidden.shape[1])
        eager = module.config._experts_implementation in (None, "eager")
        total = torch.zeros_like(hidden)
        for expert in np.unique(chosen[chosen >= 0]).tolist():
            slot = self.slot_of[layer * self.device.width + expert]
            rows = torch.from_numpy(np.flatnonzero(chosen == expert)).to(hidden.device)
            tokens = rows // choices
            inner = self._project(hidden[tokens], "gate_up_proj", slot)
            output = self._project(module._apply_gate(inner), "down_proj", slot)
            if eager:
                total.index_add_(
                    0, tokens, (output * weights.flatten()[rows, None]).to(total.dtype)
                )
            else:
                outputs[rows] = output
        if eager:
            return total
        return (outputs.view(*weights.shape, -1) * weights[..., None]).sum(dim=1).to(hidden.dtype)

    def _project(self, inputs: torch.Tensor, name: str, slot: int) -> torch.Tensor:
        weight = self.pool[name][slot]
        product = inputs @ (weight if self._blocks[0].experts.is_transposed else weight.T)
        bias = self.pool.get(f"{name}_bias")
        return product if bias is None else product + bias[slot]
