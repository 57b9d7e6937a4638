"""The nodes, the optical switches and the servers that a job runs on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from . import limits
from .base import WHOLE, Count, Input, Many, Position, one_of
from .presets import PRESETS
from .quantities import Bandwidth, Time

PresetName = Annotated[str, one_of(PRESETS)]
SwitchCount = Annotated[int, Field(ge=1, le=limits.SWITCHES), WHOLE]


class Servers(Input):
    """Each `size` consecutive nodes share a server, whose own links never need changing."""

    size: Count
    bandwidth: Bandwidth
    latency: Time | None = None


class SwitchEntry(Input):
    """One switch, or with `count`, `rails` or `leaves` several, overriding the fabric's values."""

    bandwidth: Bandwidth | None = None
    reconfiguration: Time | None = None
    link_up: Time | None = None
    latency: Time | None = None
    ports: Count | None = None
    duplex: bool | None = None
    attached: Many[Position] | None = None
    preset: PresetName | None = None
    count: SwitchCount = 1
    rails: SwitchCount = 1
    leaves: SwitchCount = 1


@dataclass(frozen=True)
class Switch:
    """One switch with every default filled in."""

    bytes_per_us: float
    latency_us: float
    dark_us: float
    duplex: bool
    attached: tuple[int, ...] | range
    failed: bool


class Fabric(Input):
    nodes: Annotated[int, Field(ge=2, le=limits.NODES), WHOLE]
    switches: Annotated[
        Annotated[SwitchCount, Tag("<count>")]
        | Annotated[
            Many[SwitchEntry], Field(min_length=1, max_length=limits.SWITCHES), Tag("<list>")
        ],
        Discriminator(lambda value: "<list>" if isinstance(value, list | tuple) else "<count>"),
    ]
    bandwidth: Bandwidth | None = None
    node_bandwidth: Bandwidth | None = None
    reconfiguration: Time | None = None
    link_up: Time = 0.0
    latency: Time = 20.0
    ports: Count | None = None
    duplex: bool = False
    attached: Many[Position] | None = None
    preset: PresetName | None = None
    servers: Servers | None = None
    failed: Many[Position] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bandwidth and self.node_bandwidth:
            raise ValueError("give `bandwidth` (of a port) or `node_bandwidth`, not both")
        if self.servers and self.nodes % self.servers.size:
            raise ValueError(f"{self.nodes} nodes do not fill servers of size {self.servers.size}")
        count = len(self.switch_list)
        if self.failed and max(self.failed) >= count:
            raise ValueError(f"`failed` names switch {max(self.failed)}; the last is {count - 1}")
        return self

    @property
    def server_latency_us(self) -> float:
        own = self.servers.latency if self.servers else None
        return self.latency if own is None else own

    @cached_property
    def switch_list(self) -> tuple[Switch, ...]:
        """Every switch, in the order of a schedule's `switches`."""
        entries = self.switches
        if isinstance(entries, int):
            entries = (SwitchEntry(count=entries),)
        if sum(e.count * e.rails * e.leaves for e in entries) > limits.SWITCHES:
            raise ValueError(f"`switches` comes to more than the limit of {limits.SWITCHES}")
        wired = [(entry, nodes) for entry in entries for nodes in self._attachments(entry)]
        ports_of_node = [0] * self.nodes
        for _, nodes in wired if self.node_bandwidth else ():
            for node in nodes:
                ports_of_node[node] += 1
        share = self.node_bandwidth and self.node_bandwidth / max(ports_of_node)
        return tuple(self._switch(n, entry, nodes, share) for n, (entry, nodes) in enumerate(wired))

    def _attachments(self, entry: SwitchEntry) -> list[tuple[int, ...] | range]:
        listed = self.attached if entry.attached is None else entry.attached
        nodes = range(self.nodes) if listed is None else tuple(sorted(set(listed)))
        if not nodes:
            raise ValueError("`attached` is empty; leave it out to attach every node")
        if nodes[-1] >= self.nodes:
            raise ValueError(f"`attached` names node {nodes[-1]}; the last is {self.nodes - 1}")
        if len(nodes) % (entry.rails * entry.leaves):
            raise ValueError(
                f"{len(nodes)} nodes do not divide into {entry.leaves} `leaves` "
                f"of {entry.rails} `rails`"
            )
        width = len(nodes) // entry.leaves
        return [
            nodes[leaf * width + rail : (leaf + 1) * width : entry.rails]
            for leaf in range(entry.leaves)
            for rail in range(entry.rails)
            for _ in range(entry.count)
        ]

    def _switch(
        self, index: int, entry: SwitchEntry, nodes: tuple[int, ...] | range, share: float | None
    ) -> Switch:
        own, shared = PRESETS.get(entry.preset or ""), PRESETS.get(self.preset or "")
        if (own or shared) and entry.link_up is None and "link_up" not in self.model_fields_set:
            raise ValueError(
                "a `preset` needs `link_up`: NICs can take far longer to bring a link up (seconds, "
                "for stock ones) than the switch takes to move. Measure it, or write 0"
            )
        delay = _first(
            entry.reconfiguration,
            own and own.reconfiguration_us,
            self.reconfiguration,
            shared and shared.reconfiguration_us,
        )
        bandwidth = _first(entry.bandwidth, self.bandwidth, share)
        ports = _first(entry.ports, own and own.ports, self.ports, shared and shared.ports)
        if bandwidth is None:
            raise ValueError("`bandwidth` is required, such as '400 Gbps' (or `node_bandwidth`)")
        if delay is None:
            raise ValueError("`reconfiguration` is required, such as '200 us' (or a `preset`)")
        if ports is not None and len(nodes) > ports:
            raise ValueError(
                f"switch {index} has {ports} `ports` but {len(nodes)} nodes are attached; "
                "spread the nodes over switches with `rails`, `leaves` or `attached`"
            )
        return Switch(
            bytes_per_us=bandwidth,
            latency_us=_first(entry.latency, self.latency),
            dark_us=delay + _first(entry.link_up, self.link_up),
            duplex=_first(entry.duplex, self.duplex),
            attached=nodes,
            failed=index in self.failed,
        )


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)
