"""Each rank prints its process id as a long allreduce begins, and then how that ended."""

import json
import os

import torch
import torch.distributed as dist
from forking import run_ranks

import swot.torch


def say(what):
    os.write(1, json.dumps([dist.get_rank(), what]).encode() + b"\n")


def main():
    dist.init_process_group("swot")
    dist.all_reduce(torch.ones(3))
    work = dist.all_reduce(torch.ones(1_500_000), async_op=True)
    while swot.torch.report().planned_calls < 2:
        os.sched_yield()
    say(os.getpid())
    try:
        work.wait()
        say("it gave a result")
    except swot.torch.RunError as error:
        say(str(error))


run_ranks(main, 3)
