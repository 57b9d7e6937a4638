"""The families that `auto` chooses from. A new one is a module with `propose`, and a line here."""

from ..design import Family
from . import butterfly, cayley, direct, dissemination, gather_sum, kautz, mesh, relay, stages

FAMILIES: tuple[Family, ...] = (
    butterfly.propose,
    cayley.propose,
    direct.propose,
    dissemination.propose,
    gather_sum.propose,
    kautz.propose,
    mesh.propose,
    relay.propose,
    stages.propose,
)
