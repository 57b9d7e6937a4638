"""Where nodes and switches are physically plugged in."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from .base import Count, Input, Many, Position
from .errors import InputError
from .fabric import Fabric


def _printable(name: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", name):
        raise ValueError("must hold no tab, line break or other control character")
    return name


Name = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_printable)]


class Cable(Input):
    """One node's link to one switch. The node sends into `ingress` and receives from `egress`."""

    node: Position
    switch: Position
    host: Name
    interface: Name
    ingress: Count
    egress: Count


class Wiring(Input):
    cables: Many[Cable]

    @model_validator(mode="after")
    def _check_cables(self) -> Self:
        hosts: dict[int, str] = {}
        taken = set()
        for cable in self.cables:
            if hosts.setdefault(cable.node, cable.host) != cable.host:
                raise ValueError(f"node {cable.node} is on {hosts[cable.node]} and {cable.host}")
            for field in ("node", "ingress", "egress"):
                plug = (cable.switch, field, getattr(cable, field))
                if plug in taken:
                    raise ValueError(f"switch {cable.switch} has two cables for {field} {plug[2]}")
                taken.add(plug)
        return self

    def check_against(self, fabric: Fabric) -> None:
        """Raise InputError unless there is a cable for just the ports that the fabric has."""
        switches = fabric.switch_list
        cabled = {(cable.switch, cable.node) for cable in self.cables}
        ports = {(index, node) for index, switch in enumerate(switches) for node in switch.attached}
        for switch, node in sorted(cabled - ports):
            raise InputError(f"wiring: the fabric does not attach node {node} to switch {switch}")
        for switch, node in sorted(ports - cabled):
            if not switches[switch].failed:
                raise InputError(f"wiring: no cable joins node {node} to switch {switch}")
