"""A controller plan in the switches' own languages, for other tools to apply."""

import json

from ...models.plans import ControllerPlan, Setting
from .base import CrossConnects, cross_connects, plain_ports
from .polatis import check_ports

_TABLE = "OCS_CROSS_CONNECT"


def polatis_scpi(plan: ControllerPlan) -> str:
    """One command for each setting, under a `#` line that says where and when to send it."""
    lines = [f"# {plan.digest}"]
    unwired = plain_ports(plan.nodes, first_egress=plan.nodes + 1)
    for index, switch in enumerate(plan.switches):
        check_ports(index, switch)
        settings = zip(switch.settings, cross_connects(plan, index, unwired), strict=True)
        for number, (setting, pairs) in enumerate(settings):
            pieces = ", ".join(map(str, _pieces(setting)))
            when = f"after pieces {pieces}" if pieces else "at once"
            lines += [f"# switch {index}, setting {number}: {when}", _scpi_command(pairs)]
    return "\n".join(lines) + "\n"


def sonic_tables(plan: ControllerPlan) -> str:
    """JSON: each setting's CONFIG_DB table, and the keys to remove before it is written."""
    switches, unwired = [], plain_ports(plan.nodes, first_egress=1)
    for index, switch in enumerate(plan.switches):
        tables = [_sonic_table(pairs) for pairs in cross_connects(plan, index, unwired)]
        # The first setting follows the last one, when the plan runs again.
        settings = [
            {
                "after_pieces": _pieces(setting),
                "remove": [key for key in tables[number - 1] if key not in tables[number]],
                "config_db": {_TABLE: tables[number]},
            }
            for number, setting in enumerate(switch.settings)
        ]
        switches.append({"settings": settings})
    return json.dumps({"format": 1, "digest": plan.digest, "switches": switches}, indent=2) + "\n"


def _pieces(setting: Setting) -> list[int]:
    return [arrival.piece for arrival in setting.after]


def _scpi_command(pairs: CrossConnects) -> str:
    if not pairs:
        return ":oxc:swit:disc:all;*opc?"
    ingress, egress = (",".join(map(str, ports)) for ports in (pairs, pairs.values()))
    return f":oxc:swit:conn:only (@{ingress}),(@{egress});*opc?"


def _sonic_table(pairs: CrossConnects) -> dict[str, dict[str, str]]:
    return {f"{a}A-{b}B": {"a_side": f"{a}A", "b_side": f"{b}B"} for a, b in pairs.items()}
