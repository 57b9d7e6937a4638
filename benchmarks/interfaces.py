"""Time and peak memory of every feature through the library, the CLI, REST and the client.

Inputs are newly drawn at three sizes. It needs Linux, and the `test` and `graphs` extras.
"""

import argparse
import multiprocessing
import re
import resource
import secrets
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import swot

from . import drawn_inputs
from .features import FEATURES, Input
from .measuring import command_cost, print_machine, print_table, seconds

INTERFACES = ("library", "cli", "rest", "client")


def peak_bytes(pid: int | str = "self") -> int:
    """Unlike getrusage's figure, this one does not begin at the parent's."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def cell(took_s: float, peak: int) -> str:
    took = f"{took_s * 1000:.0f} ms" if took_s < 1 else f"{took_s:.1f} s"
    return f"{took}, {peak / 1e6:.0f} MB"


def cells(work: Callable[[Path], object], paths: list[Path], peak: Callable[[], int]) -> list[str]:
    """The first path only warms up. The others grow, so the peak so far is each one's own."""
    work(paths[0])
    return [cell(seconds(work, path), peak()) for path in paths[1:]]


def by_library(name: str, paths: list[Path]) -> list[str]:
    def largest_process() -> int:
        return max(peak_bytes(), 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)

    return cells(FEATURES[name].library, paths, largest_process)


def by_client(name: str, paths: list[Path], url: str) -> list[str]:
    with swot.Client(url, "client") as client:
        return cells(partial(FEATURES[name].client, client), paths, peak_bytes)


def in_new_process(function: Callable[..., list[str]], *arguments: Any) -> list[str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def by_service(name: str, paths: list[Path], wanted: Sequence[str]) -> dict[str, list[str]]:
    """A new server for each feature, and a key for each interface, so that no answer is stored."""
    from tests.service_process import Swot

    columns = {}
    with (
        TemporaryDirectory() as folder,
        Swot(folder, "--solvers=1", api_keys="rest,client") as server,
        server.http("rest") as http,
    ):

        def largest_process() -> int:
            return max(peak_bytes(each.pid) for each in (server.process, *server.children()))

        if "rest" in wanted:
            columns["rest"] = cells(partial(FEATURES[name].rest, http), paths, largest_process)
        if "client" in wanted:
            columns["client"] = in_new_process(by_client, name, paths, server.url)
    return columns


def rows(names: Sequence[str], wanted: Sequence[str], seed: int, folder: Path) -> Iterator[list]:
    solved = cache(drawn_inputs.solved)

    @cache
    def files(given: Input) -> list[Path]:
        # Seeded by the first feature that has this input, so that --only draws the same files.
        first = next(name for name, feature in FEATURES.items() if feature.input is given)
        draw = np.random.default_rng([seed, zlib.crc32(first.encode())])
        sizes = enumerate((given.sizes[0], *given.sizes))
        return [given.draw(draw, size, folder / f"{first}-{place}") for place, size in sizes]

    for name in names:
        feature, columns = FEATURES[name], {}
        paths = [solved(path) if feature.of_schedule else path for path in files(feature.input)]
        if "library" in wanted:
            columns["library"] = in_new_process(by_library, name, paths)
        if "cli" in wanted:
            columns["cli"] = [cell(*command_cost(*feature.cli(path))) for path in paths[1:]]
        if feature.rest and {"rest", "client"} & set(wanted):
            columns |= by_service(name, paths, wanted)
        for place, size in enumerate(feature.input.sizes):
            figures = (columns[way][place] if way in columns else "" for way in INTERFACES)
            yield ["" if place else name, f"{size:,} {feature.input.unit}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=[*FEATURES], metavar="NAME")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the inputs there")
    options, began = parser.parse_args(), time.perf_counter()
    print_machine()
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print_table(
            f"Time and peak memory, --seed {options.seed}",
            ("Feature", "Size", "Library", "CLI", "REST", "Client"),
            rows(options.only, options.through, options.seed, folder),
        )
    print(f"\n{time.perf_counter() - began:.0f} s in all.")


if __name__ == "__main__":
    main()
