"""The programmer for each form of flow."""

from ...models.collective import Collective
from ...models.flows import AnyFlow, Routes, Trees
from ..verifier.reading import Hops
from .program import Programmer
from .routes import RouteProgrammer
from .sums import SumProgrammer
from .trees import TreeProgrammer


def programmer_for(flow: AnyFlow, hops: Hops, collective: Collective, group: int) -> Programmer:
    if isinstance(flow, Trees):
        return TreeProgrammer(flow, hops, collective)
    if isinstance(flow, Routes):
        return RouteProgrammer(flow, hops, collective, group)
    return SumProgrammer(flow, hops)
