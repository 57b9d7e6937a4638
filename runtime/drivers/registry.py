"""Drivers by name."""

from collections.abc import Callable, Sequence

from ...models.base import nearest
from ...models.errors import InputError
from ...models.plans import ControllerPlan, SwitchPlan
from .base import Driver
from .emulated import EmulatedDriver
from .polatis import PolatisDriver

DRIVERS: dict[str, Callable[[str, int, SwitchPlan], Driver]] = {
    "polatis": PolatisDriver,
    "emulator": EmulatedDriver,
}


def open_drivers(plan: ControllerPlan, addresses: Sequence[str]) -> list[Driver]:
    """One driver for each switch, from addresses like `polatis:http://HOST:8008`."""
    if len(addresses) != len(plan.switches):
        raise InputError(
            f"--switch: the plan has {len(plan.switches)} switches, so give as many addresses "
            f"in their order, not {len(addresses)}"
        )
    drivers = []
    for index, (text, switch) in enumerate(zip(addresses, plan.switches, strict=True)):
        name, _, address = text.partition(":")
        if name not in DRIVERS or not address:
            hint = "" if name in DRIVERS else f"; {nearest(name, DRIVERS)}"
            raise InputError(f"switch {index}: write its address like DRIVER:ADDRESS{hint}")
        # Each setting replaces all cross-connects, so two would undo each other's.
        if name != "emulator" and text in addresses[:index]:
            raise InputError(f"switch {index}: has the address of switch {addresses.index(text)}")
        drivers.append(DRIVERS[name](address, index, switch))
    return drivers
