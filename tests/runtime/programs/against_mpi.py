"""Makes each call of a schedule's job on swot's communicator and on MPI's own, and compares."""

import sys
from functools import cache

import numpy as np
from job_calls import calls
from mpi4py import MPI

import swot.mpi

JOB = swot.load(sys.argv[1])
WORLDS = {"swot": swot.mpi.world(), "mpi": MPI.COMM_WORLD.Dup()}
RANK = MPI.COMM_WORLD.rank
# Sizes as a share of the planned ones, dtype, reduction, and whether calls are in place.
PASSES = [
    (1, np.int64, MPI.SUM, False),
    (0.61, np.float32, MPI.MAX, True),
    (0.02, np.uint8, MPI.BXOR, False),
    (1.5, np.int32, MPI.PROD, True),
]
if JOB.fabric.nodes != 3:  # each pass takes seconds on two cores
    del PASSES[2]


@cache
def comm_of(groups, world):
    return WORLDS[world].Split(next(n for n, own in enumerate(groups) if RANK in own), RANK)


def make(call, comm, dtype, op, in_place, seed):
    """Returns the arrays to compare, inputs among them."""
    random, size, rank = np.random.default_rng([seed, RANK]), comm.size, comm.rank

    def array(elements):
        return random.integers(2**40 if dtype == np.int64 else 7, size=elements).astype(dtype)

    whole, other = array(call.elements), array(call.elements)
    block, blocks, output = array(call.block), array(call.block * size), array(call.block * size)
    match call.kind:
        case "allreduce":
            comm.Allreduce(MPI.IN_PLACE if in_place else whole, other, op)
        case "broadcast":
            comm.Bcast([whole, len(whole)], root=call.root)
        case "reduce" if rank == call.root:
            comm.Reduce(MPI.IN_PLACE if in_place else whole, other, op, call.root)
        case "reduce":
            comm.Reduce(whole, None, op, call.root)
        case "allgather" if seed % 2:
            counts = [call.block // (1 + position % 2) for position in range(size)]
            starts = [call.block * position for position in range(size)][::-1]
            comm.Allgatherv(block[: counts[rank]], [blocks, (counts, starts)])
        case "allgather":
            comm.Allgather(MPI.IN_PLACE if in_place else block, blocks)
        case "reduce_scatter" if in_place:
            comm.Reduce_scatter_block(MPI.IN_PLACE, blocks, op)
            return [blocks[: call.block]]
        case "reduce_scatter":
            comm.Reduce_scatter(blocks, block, [call.block] * size, op)
        case "alltoall":
            comm.Alltoall(MPI.IN_PLACE if in_place else blocks, output)
        case "alltoallv":
            blocks, output = array(sum(call.sent)), array(sum(call.received))
            comm.Alltoallv([blocks, call.sent], [output, call.received])
        case "sendrecv":
            status, other = MPI.Status(), array(call.elements + 3)
            after, before = (rank + 1) % size, (rank - 1) % size
            comm.Sendrecv(whole, after, 5, other, before, status=status)
            output = np.array([status.source, status.tag, status.Get_count()])
    return [whole, other, block, blocks, output]


for share, dtype, op, in_place in PASSES:
    own = list(calls(JOB, RANK, np.dtype(dtype).itemsize, share))
    results = [
        [
            make(call, comm_of(call.groups, world), dtype, op, in_place, n)
            for n, call in enumerate(own)
        ]
        for world in WORLDS
    ]
    for call, got, expected in zip(own, *results, strict=True):
        for arrays in zip(got, expected, strict=True):
            np.testing.assert_array_equal(*arrays, err_msg=str(call))
    if share <= 1:
        assert swot.mpi.report().packet == {}, (share, swot.mpi.report())
