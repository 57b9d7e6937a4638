"""Each switch's settings, and what must have ended before each change."""

from ...models.plans import Arrival, ControllerPlan, Setting, SwitchPlan
from ...models.schedule import Schedule
from ...models.wiring import Wiring


def controller_plan(schedule: Schedule, wiring: Wiring | None = None) -> ControllerPlan:
    fabric = schedule.job.fabric
    if wiring:
        wiring.check_against(fabric)
    switches = []
    for index, (switch, timeline) in enumerate(
        zip(fabric.switch_list, schedule.switches, strict=True)
    ):
        settings: list[Setting] = []
        arrivals: list[Arrival] = []
        if timeline.initial is not None:
            settings.append(Setting(circuit=timeline.initial, after=(), start_us=None))
        for position, event in enumerate(timeline.events):
            if event.type == "transmit":
                step = schedule.steps[event.step]
                arrivals.append(
                    Arrival(
                        piece=position,
                        step=event.step,
                        collective=step.collective,
                        circuit=step.circuit,
                    )
                )
            else:
                settings.append(
                    Setting(circuit=event.circuit, after=tuple(arrivals), start_us=event.start_us)
                )
                arrivals = []
        switches.append(
            SwitchPlan(
                duplex=switch.duplex,
                dark_us=switch.dark_us,
                cables=tuple(c for c in (wiring.cables if wiring else ()) if c.switch == index),
                settings=tuple(settings),
                final=tuple(arrivals),
            )
        )
    return ControllerPlan(
        digest=schedule.digest,
        nodes=fabric.nodes,
        start=schedule.job.start,
        circuits=schedule.circuits,
        switches=tuple(switches),
    )
