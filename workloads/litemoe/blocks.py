"""The MoE blocks of a Hugging Face model. Everything that needs torch imports this first."""

from typing import Any, NamedTuple

from ...models.base import Floats
from ...models.errors import InputError, SwotError
from .selection import Routing

try:
    import torch
    import transformers
except ImportError as error:
    raise SwotError(
        f"running a model needs {error.name}; install the extra: pip install '.[moe]' in swot's "
        "folder, or pip install torch transformers"
    ) from None

__all__ = ["Block", "find_blocks", "routing_of", "to_numpy", "torch", "transformers"]


class Block(NamedTuple):
    router: Any
    experts: Any

    @property
    def weights(self) -> dict[str, torch.Tensor]:
        """Each has one entry for each expert."""
        return dict(self.experts.named_parameters())

    @property
    def width(self) -> int:
        return int(self.experts.num_experts)

    @property
    def expert_bytes(self) -> int:
        return sum(weight[0].nbytes for weight in self.weights.values())


def find_blocks(model: torch.nn.Module) -> list[Block]:
    blocks = [
        Block(getattr(module, "router", None) or getattr(module, "gate", None), module.experts)
        for module in model.modules()
        if hasattr(module, "experts")
    ]
    name = type(model).__name__
    if not blocks:
        raise InputError(f"model: {name} has no mixture-of-experts layers")
    shapes = [{key: weight.shape for key, weight in block.weights.items()} for block in blocks]
    if not all(map(_is_plain, blocks)) or any(shape != shapes[0] for shape in shapes):
        raise InputError(
            f"model: the experts of {name} are not supported. They must be unquantized, of one "
            "shape, and stacked as in Mixtral, Qwen3-MoE, OLMoE, gpt-oss or Granite"
        )
    return blocks


def _is_plain(block: Block) -> bool:
    experts = block.experts
    names = {"gate_up_proj", "down_proj"}
    if getattr(experts, "has_bias", False):
        names |= {f"{name}_bias" for name in names}
    if set(block.weights) != names or not hasattr(experts, "is_transposed"):
        return False
    if getattr(experts, "has_post_expert_norm", False) or experts.down_proj.element_size() < 2:
        return False
    try:
        weight = block.router.weight
        logits, _, chosen = block.router.forward(weight.new_zeros(1, weight.shape[-1]))
        return bool(logits.shape == (1, block.width) and not chosen.is_floating_point())
    except (AttributeError, TypeError, ValueError, RuntimeError):
        return False


def to_numpy(values: torch.Tensor) -> Floats:
    return values.detach().float().cpu().numpy()


def routing_of(chosen: torch.Tensor, weights: torch.Tensor) -> Routing:
    shares = to_numpy(weights).clip(1e-20)
    return Routing(chosen.cpu().numpy(), shares / shares.sum(axis=1, keepdims=True))
