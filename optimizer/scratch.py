"""The scratch memory that a scheduled collective needs on a rank: just what its plans will use."""

import numpy as np

from ..models.collective import Collective
from .lowering import Fragment
from .plans.flows import programmer_for
from .scheduling.timetable import Timetable
from .verifier.reading import Hops


def scratch_bytes(collective: Collective, fragment: Fragment, table: Timetable, first: int) -> int:
    """The fragment's steps are those of the timetable from `first` on."""
    most = 0
    for part, steps_of in fragment.parts:
        distinct = {id(hop.peers): hop.peers for hop in part.design.hops}
        numbers = {key: number for number, key in enumerate(distinct)}
        hops = Hops(
            maps=np.array(list(distinct.values()), np.int16),
            map_of=np.array([numbers[id(hop.peers)] for hop in part.design.hops]),
            start_us=np.array(
                [min(table.step_starts_us[first + s] for s in own) for own in steps_of]
            ),
            end_us=np.array([max(table.step_ends_us[first + s] for s in own) for own in steps_of]),
            elements=np.array([fragment.steps[own[0]].size for own in steps_of])
            // collective.element_bytes,
        )
        group = part.groups[0] if part.groups else 0
        most = max(most, programmer_for(part.design.flow, hops, collective, group).scratch_elements)
    return most * collective.element_bytes
