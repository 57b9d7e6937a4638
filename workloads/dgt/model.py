"""The arithmetic of the model: GCN layers, a GRU as torch defines it, and a linear readout."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from ...models.base import Floats
from .timeline import Settings

Weights: TypeAlias = dict[str, Floats]


def weight_shapes(settings: Settings) -> dict[str, tuple[int, ...]]:
    hidden = settings.hidden
    shapes: dict[str, tuple[int, ...]] = {"readout": (hidden,)}
    for layer, width in enumerate(settings.widths):
        shapes |= {f"gcn{layer}": (width, hidden), f"gcn{layer}_bias": (hidden,)}
    for name in ("gru_input", "gru_state"):
        shapes |= {name: (hidden, 3 * hidden), f"{name}_bias": (3 * hidden,)}
    return shapes


def random_weights(settings: Settings, rng: np.random.Generator) -> Weights:
    return {
        name: rng.standard_normal(shape, np.float32) / shape[0] ** 0.5
        for name, shape in weight_shapes(settings).items()
    }


class Gates(NamedTuple):
    reset: Floats
    update: Floats
    proposal: Floats
    recalled: Floats


class Model:
    """Weights, and the gradients that the backward methods add up."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.gradients = {name: np.zeros_like(weight) for name, weight in weights.items()}

    def linear(self, name: str, rows: Floats) -> Floats:
        return np.asarray(rows @ self.weights[name] + self.weights[f"{name}_bias"])

    def linear_backward(self, name: str, rows: Floats, gradient: Floats) -> Floats:
        self.gradients[name] += rows.T @ gradient
        self.gradients[f"{name}_bias"] += gradient.sum(axis=0)
        return gradient @ self.weights[name].T

    def gru(self, inputs: Floats, states: Floats) -> tuple[Floats, Gates]:
        seen = np.split(self.linear("gru_input", inputs), 3, axis=1)
        kept = np.split(self.linear("gru_state", states), 3, axis=1)
        reset, update = expit(seen[0] + kept[0]), expit(seen[1] + kept[1])
        proposal = np.tanh(seen[2] + reset * kept[2])
        gates = Gates(reset, update, proposal, kept[2].copy())
        return proposal + update * (states - proposal), gates

    def gru_backward(
        self, inputs: Floats, states: Floats, gates: Gates, gradient: Floats
    ) -> tuple[Floats, Floats]:
        """The gradients of the inputs and of the incoming states."""
        reset, update, proposal, recalled = gates
        of_proposal = gradient * (1 - update) * (1 - proposal**2)
        of_update = gradient * (states - proposal) * update * (1 - update)
        of_reset = of_proposal * recalled * reset * (1 - reset)
        seen = np.hstack([of_reset, of_update, of_proposal])
        kept = np.hstack([of_reset, of_update, of_proposal * reset])
        of_states = self.linear_backward("gru_state", states, kept) + gradient * update
        return self.linear_backward("gru_input", inputs, seen), of_states

    def loss(self, states: Floats, targets: Floats, count: int) -> tuple[float, Floats]:
        """These rows' share of the mean squared error over `count` rows, and its gradient."""
        errors = states @ self.weights["readout"] - targets
        self.gradients["readout"] += states.T @ errors * (2 / count)
        return float(errors @ errors / count), np.outer(
            errors * (2 / count), self.weights["readout"]
        )
