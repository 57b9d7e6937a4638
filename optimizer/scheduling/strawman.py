"""The strawman baseline: one step at a time, split evenly, with every switch changed between."""

from functools import cache
from typing import NamedTuple

from .graph import Piece, Step, StepGraph
from .network import Network
from .splitting import cut


class Lockstep(NamedTuple):
    """Steps run the strawman's way, less the change into their first circuit."""

    sending_us: float
    changing_us: float
    first: int | None  # the first and the last circuit on the switches
    last: int | None


def strawman_links(network: Network, circuit: int) -> tuple[int, ...]:
    """What can stay inside servers does."""
    carriers = network.carriers(circuit)
    return carriers[-1:] if network.links[carriers[-1]].local else carriers


def change_us(network: Network, circuit: int) -> float:
    return max(network.links[link].dark_us for link in strawman_links(network, circuit))


def lockstep(network: Network, steps: list[Step]) -> Lockstep:
    @cache
    def sending_us(links: tuple[int, ...], size: int, element: int) -> float:
        pieces = _evenly(0, Step(0, size, element, ()), links)
        own = [(network.links[piece.link], piece.size) for piece in pieces]
        return max(link.latency_us + size / link.bytes_per_us for link, size in own)

    sending = changing = 0.0
    first = last = None
    for step in steps:
        links = strawman_links(network, step.circuit)
        sending += sending_us(links, step.size, step.element)
        if step.circuit != last and not network.links[links[0]].local:
            changing += 0.0 if last is None else change_us(network, step.circuit)
            first, last = step.circuit if first is None else first, step.circuit
    return Lockstep(sending, changing, first, last)


def strawman_pieces(graph: StepGraph) -> list[Piece]:
    return [
        piece
        for index, step in enumerate(graph.steps)
        for piece in _evenly(index, step, strawman_links(graph.network, step.circuit))
    ]


def _evenly(index: int, step: Step, links: tuple[int, ...]) -> list[Piece]:
    return cut(index, step, links, [1.0] * len(links))
