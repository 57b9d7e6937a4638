"""Published port counts and delays of real switches.

Source: table 2 of MixNet (Liao et al., SIGCOMM 2025). Where it gives a range, this is the slow end.
"""

from typing import NamedTuple


class Preset(NamedTuple):
    ports: int
    reconfiguration_us: float


PRESETS = {
    "polatis": Preset(576, 25_000),
    "calient": Preset(320, 15_000),
    "rotornet": Preset(128, 10),
    "lightmatter": Preset(32, 7),
}
