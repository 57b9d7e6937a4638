"""Runs the named case on two ranks. The plan: an allreduce, an allgather and a reduce_scatter."""

import gc
import sys
import time
import weakref

import psutil
import torch
import torch.distributed as dist
from forking import run_ranks
from torch.distributed import _functional_collectives as functional

import swot.torch


def a_barrier_ends_after_earlier_calls():
    total = torch.ones(4)
    work = dist.all_reduce(total, async_op=True)
    dist.barrier()
    assert work.is_completed()
    assert (total.tolist(), swot.torch.report().planned_calls) == ([2] * 4, 1)


def functional_collectives_run_on_the_plan():
    total = functional.all_reduce(torch.ones(4), "sum", dist.group.WORLD).wait()
    gathered = functional.all_gather_single(total, 0, dist.group.WORLD).wait()
    block = functional.reduce_scatter_single(gathered, "sum", 0, dist.group.WORLD).wait()
    assert (block.tolist(), swot.torch.report().planned_calls) == ([4] * 4, 3)


def tensors_that_only_gloo_can_take_are_left_to_it():
    without_memory = functional.all_reduce(torch.ones(4), "sum", dist.group.WORLD)
    dist.all_reduce(without_memory)
    assert without_memory.tolist() == [4] * 4
    several = [torch.ones(2), torch.ones(2)]
    dist.group.WORLD.allreduce(several).wait()
    assert torch.cat(several).tolist() == [4] * 4
    assert swot.torch.report().packet == {"allreduce: unsupported datatype or reduction": 2}


def a_destroyed_group_keeps_no_connections():
    def open_files_after(groups):
        for _ in range(groups):
            dist.destroy_process_group(dist.new_group())
        return psutil.Process().num_fds()

    assert open_files_after(1) + 10 > open_files_after(10)


def allreduce_and_drop(elements):
    tensor = torch.ones(elements)
    dist.all_reduce(tensor)
    return weakref.finalize(tensor, lambda: None)


def a_planned_call_lets_go_of_its_tensor():
    gc.disable()
    assert not allreduce_and_drop(4).alive
    assert swot.torch.report().planned_calls == 1


def gloo_is_not_left_to_free_the_last_tensor():
    """Its thread would need the GIL for that, and asking for it as Python exits is fatal."""
    beyond_the_plan = allreduce_and_drop(1000)
    time.sleep(0.2)
    gc.collect()
    assert beyond_the_plan.alive


def main():
    dist.init_process_group("swot")
    globals()[sys.argv[1]]()
    dist.destroy_process_group()


run_ranks(main, 2)
