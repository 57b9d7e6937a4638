"""Runs the DDP example on three ranks: on Gloo, saving its weights, and then briefly on swot."""

import runpy
import sys

import torch._dynamo  # noqa: F401  (DDP would import it once in each rank)
from forking import run_ranks

example, weights = sys.argv[1:]
main = runpy.run_path(example)["main"]
for sys.argv[1:] in (["--backend", "gloo", "--save", weights], ["--steps", "8"]):
    run_ranks(main, 3)
