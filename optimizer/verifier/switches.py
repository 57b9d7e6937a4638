"""Replay every switch: the right circuit, never dark, each port used once, never too quick."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ...models.circuit import IDLE
from ...models.errors import InvalidScheduleError
from ...models.fabric import Switch
from ...models.schedule import Event, Timeline, Transmit
from .reading import Reading
from .rules import at, close, require


def check_switches(reading: Reading) -> float:
    """Returns when the last event ends."""
    schedule, replay = reading.schedule, _Replay(reading)
    fabric = schedule.job.fabric
    require(
        len(schedule.switches) == len(fabric.switch_list),
        f"there are {len(schedule.switches)} timelines for {len(fabric.switch_list)} switches",
    )
    for circuit in {step.circuit for step in schedule.steps}:
        require(reading.peers[circuit].max() != IDLE, f"a step's circuit {circuit} joins no nodes")
    for index, timeline in enumerate(schedule.switches):
        try:
            replay.switch(fabric.switch_list[index], timeline)
        except InvalidScheduleError as fault:
            raise InvalidScheduleError(f"switch {index} {fault}") from None
    try:
        replay.servers(schedule.local)
    except InvalidScheduleError as fault:
        raise InvalidScheduleError(f"a server {fault}") from None
    timelines = [schedule.local, *(timeline.events for timeline in schedule.switches)]
    return max((event.end_us for events in timelines for event in events), default=0.0)


def _check_length(event: Event, needed_us: float) -> None:
    due_us = event.start_us + needed_us
    if event.end_us < due_us and not close(event.end_us, due_us):
        raise InvalidScheduleError(f"is too quick at {event.start_us} us: it needs {needed_us} us")


class _Replay:
    def __init__(self, reading: Reading) -> None:
        self.peers, self.nodes = reading.peers, reading.nodes
        self.steps, self.job = reading.schedule.steps, reading.schedule.job
        self.holds, self.collide = cache(self._holds), cache(self._collide)
        self.check_wiring = cache(self._check_wiring)

    def switch(self, switch: Switch, timeline: Timeline) -> None:
        held, lit_us, start = timeline.initial, 0.0, self.job.start
        require(not switch.failed or (held is None and not timeline.events), "has failed")
        if held is not None:
            require(start != "cold", "is preset in a cold start")
            self.check_wiring(switch.attached, switch.duplex, held)
        sending: list[Transmit] = []
        for event in self._in_order(timeline.events):
            if event.start_us < lit_us:
                raise InvalidScheduleError(f"is dark at {event.start_us} us")
            sending = [piece for piece in sending if piece.end_us > event.start_us]
            if event.type == "reconfigure":
                require(not sending, f"is reconfigured while it sends, at {event.start_us} us")
                self.check_wiring(switch.attached, switch.duplex, event.circuit)
                _check_length(event, switch.dark_us)
                held, lit_us = event.circuit, event.end_us
            elif held is None or not self.holds(held, self.steps[event.step].circuit):
                raise InvalidScheduleError(f"sends step {event.step} on the wrong circuit")
            else:
                self._send(event, sending, switch.latency_us, switch.bytes_per_us)
        if start == "repeat" and timeline.initial is not None and held is not None:
            same = np.array_equal(self.peers[held], self.peers[timeline.initial])
            require(same, "does not end on the circuit that it began with")

    def servers(self, events: Sequence[Transmit]) -> None:
        fabric = self.job.fabric
        if fabric.servers is None:
            require(not events, "sends, but the fabric has no servers")
            return
        server = np.arange(self.nodes) // fabric.servers.size
        for circuit in {self.steps[event.step].circuit for event in events}:
            peers = self.peers[circuit]
            inside = (peers == IDLE) | (server[peers] == server)
            require(inside.all(), f"sends on circuit {circuit}, which leaves the server")
        self._in_order(events)
        sending: list[Transmit] = []
        for event in events:
            sending = [piece for piece in sending if piece.end_us > event.start_us]
            self._send(event, sending, fabric.server_latency_us, fabric.servers.bandwidth)

    @staticmethod
    def _in_order(events: Sequence[Event]) -> Sequence[Event]:
        starts = [event.start_us for event in events]
        require(starts == sorted(starts), "does not list its events in time order")
        return events

    def _send(
        self, event: Transmit, sending: list[Transmit], latency_us: float, bytes_per_us: float
    ) -> None:
        circuit = self.steps[event.step].circuit
        if any(self.collide(self.steps[other.step].circuit, circuit) for other in sending):
            raise InvalidScheduleError(f"sends step {event.step} on a busy port")
        require(event.end_us > event.start_us, "sends in no time")
        _check_length(event, latency_us + event.bytes / bytes_per_us)
        sending.append(event)

    def _holds(self, held: int, circuit: int) -> bool:
        wanted = self.peers[circuit]
        return held == circuit or bool(((wanted == IDLE) | (wanted == self.peers[held])).all())

    def _collide(self, one: int, other: int) -> bool:
        first, second = self.peers[one], self.peers[other]
        receives = np.zeros(self.nodes, bool)
        receives[first[first != IDLE]] = True
        return bool(((second != IDLE) & ((first != IDLE) | receives[second])).any())

    def _check_wiring(self, attached: Sequence[int], duplex: bool, circuit: int) -> None:
        peers = at(self.peers, circuit, "circuit")
        senders = np.flatnonzero(peers != IDLE)
        if len(attached) < self.nodes:
            wired = np.isin(np.concatenate([senders, peers[senders]]), attached)
            require(wired.all(), f"joins a node that it is not wired to, in circuit {circuit}")
        if duplex:
            both_ways = np.array_equal(peers[peers[senders]], senders)
            require(both_ways, f"is duplex, but circuit {circuit} is not")
