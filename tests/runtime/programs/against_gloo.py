"""Makes each call of a schedule's job on the backend "swot" and on Gloo, and compares."""

import sys
from functools import cache

import torch
import torch.distributed as dist
from forking import run_ranks
from job_calls import calls
from torch.distributed import ReduceOp

import swot.torch

JOB = swot.load(sys.argv[1])
# Sizes as a share of the planned ones, dtype, reduction, and whether tensors are strided.
PASSES = [
    (1, torch.int64, ReduceOp.SUM, False),
    (0.61, torch.float32, ReduceOp.AVG, True),
    (0.37, torch.int32, ReduceOp.MAX, False),
    (0.01, torch.bfloat16, ReduceOp.MIN, False),
    (0.02, torch.uint8, ReduceOp.BXOR, True),
    (0.03, torch.float64, ReduceOp.PRODUCT, False),
    (0.04, torch.float16, ReduceOp.SUM, False),
    (0.05, torch.bool, ReduceOp.BOR, False),
    (1.5, torch.int64, ReduceOp.SUM, False),
]
if JOB.fabric.nodes != 3:  # each pass takes seconds on two cores
    PASSES = PASSES[:2] + PASSES[-1:]


@cache
def group_of(groups, backend):
    made = [dist.new_group(list(own), backend=backend) for own in groups]
    return next(own for own, nodes in zip(made, groups, strict=True) if dist.get_rank() in nodes)


def start(call, group, dtype, op, strided, as_lists, seed):
    """Begin the call. Returns its work and the tensors to compare, inputs among them."""
    random = torch.Generator().manual_seed(seed * 100 + dist.get_rank())
    size, rank, on = group.size(), group.rank(), {"group": group, "async_op": True}

    def tensor(elements):
        top = 2**40 if dtype == torch.int64 else 2 if dtype == torch.bool else 7
        values = torch.randint(top, (elements,), generator=random).to(dtype)
        return values.repeat_interleave(2)[::2] if strided else values

    whole, block, blocks = tensor(call.elements), tensor(call.block), tensor(call.block * size)
    listed = [tensor(call.block) for _ in range(size)]
    match call.kind:
        case "allreduce":
            return [dist.all_reduce(whole, op, **on)], [whole]
        case "broadcast":
            return [dist.broadcast(whole, group_src=call.root, **on)], [whole]
        case "reduce":
            work = dist.reduce(whole, op=op, group_dst=call.root, **on)
            return [work], [whole] if rank == call.root else []
        case "allgather" if as_lists:
            return [dist.all_gather(listed, block, **on)], [block, *listed]
        case "allgather":
            return [dist.all_gather_single(blocks, block, **on)], [block, blocks]
        case "reduce_scatter" if as_lists:
            return [dist.reduce_scatter(block, listed, op, **on)], [block]
        case "reduce_scatter":
            return [dist.reduce_scatter_single(block, blocks, op, **on)], [block, blocks]
        case "alltoall" if as_lists:
            output = [tensor(call.block) for _ in range(size)]
            return [dist.all_to_all(output, listed, **on)], [*output, *listed]
        case "alltoall":
            output = tensor(len(blocks))
            return [dist.all_to_all_single(output, blocks, **on)], [output, blocks]
        case "alltoallv":
            output, source = tensor(sum(call.received)), tensor(sum(call.sent))
            work = dist.all_to_all_single(output, source, call.received, call.sent, **on)
            return [work], [output, source]
    output = tensor(call.elements)
    ends = (dist.isend, whole, (rank + 1) % size), (dist.irecv, output, (rank - 1) % size)
    return dist.batch_isend_irecv([dist.P2POp(*end, group) for end in ends]), [output, whole]


def main():
    dist.init_process_group("swot")
    for number, (share, dtype, op, strided) in enumerate(PASSES):
        own = list(calls(JOB, dist.get_rank(), dtype.itemsize, share))
        results = {}
        for backend in ("swot", "gloo"):
            pending = []
            for seed, call in enumerate(own):
                group, is_shim = group_of(call.groups, backend), backend == "swot"
                as_lists = (seed + number) % 2
                pending.append(start(call, group, dtype, op, strided and is_shim, as_lists, seed))
                if number != 1 or not is_shim:  # in one pass, all calls are under way at once
                    for work in pending[-1][0]:
                        work.wait()
            for work in (work for works, _ in pending for work in works if backend == "swot"):
                work.wait()
            results[backend] = [tensors for _, tensors in pending]
        for call, got, expected in zip(own, results["swot"], results["gloo"], strict=True):
            torch.testing.assert_close(got, expected, msg=lambda m, c=call: f"{c} {m}")
        if share <= 1:
            assert swot.torch.report().packet == {}, (share, swot.torch.report())
    dist.destroy_process_group()


run_ranks(main, JOB.fabric.nodes)
