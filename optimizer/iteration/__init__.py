from ..joining import *
from ..scheduling.timetable import timetable


def outcomes(setup, menus):
    fr = [m.options[0].fragment for m in menus]
    f = first_steps(fr)
    yield Outcome(
        fr,
        timetable(
            joined(setup.job, setup.network, fr),
            [
                p._replace(step=p.step + f[i])
                for i, m in enumerate(menus)
                for p in m.options[0].table.pieces
            ],
        ),
    )
