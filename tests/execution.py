"""Run every rank's shim plan on numpy buffers, in a random order that `after` allows."""

import random

import numpy as np

from swot.optimizer.plans import ShimPlanner


def read(buffers, ranges):
    return np.concatenate([np.empty(0, np.uint8)] + [buffers[b][o : o + n] for b, o, n in ranges])


def write(buffers, ranges, message):
    assert len(message) == sum(length for _, _, length in ranges)
    for buffer, offset, length in ranges:
        buffers[buffer][offset : offset + length], message = message[:length], message[length:]


def execute(calls, buffers, seed=0):
    """A send and its receive happen together, as on a link with no memory."""
    chance, done = random.Random(seed), set()
    receives = {
        (op.peer, rank, op.switch, op.piece): index
        for rank, call in calls.items()
        for index, op in enumerate(call.operations)
        if op.type == "receive"
    }
    pending = [
        (rank, index)
        for rank, call in calls.items()
        for index, op in enumerate(call.operations)
        if op.type != "receive"
    ]
    while pending:
        chance.shuffle(pending)
        blocked = []
        for rank, index in pending:
            op, halves = calls[rank].operations[index], [(rank, index)]
            if op.type == "send":
                halves.append((op.peer, receives[rank, op.peer, op.switch, op.piece]))
            if any((r, a) not in done for r, n in halves for a in calls[r].operations[n].after):
                blocked.append((rank, index))
                continue
            own, dtype = buffers[rank], calls[rank].dtype
            if op.type == "send":
                other = calls[op.peer].operations[halves[1][1]]
                write(buffers[op.peer], other.ranges, read(own, op.ranges))
            elif op.type == "copy":
                write(own, op.ranges, read(own, op.sources))
            else:
                total = read(own, op.ranges).view(dtype) + read(own, op.sources).view(dtype)
                write(own, op.ranges, total.view(np.uint8))
            done.update(halves)
        assert len(blocked) < len(pending), "deadlock"
        pending = blocked
    assert len(done) == sum(len(call.operations) for call in calls.values())


def blocks(call, buffers, name):
    return np.split(
        buffers[name].view(call.dtype),
        np.cumsum(call.blocks[name])[:-1] // np.dtype(call.dtype).itemsize,
    )


def check_plans(schedule, seed=0, scratch_as_reported=True):
    """Assert that the plans give each collective's result. Returns the last one's buffers."""
    planner, chance = ShimPlanner(schedule), np.random.default_rng(1)
    plans = [planner.plan(rank) for rank in range(schedule.job.fabric.nodes)]
    buffers = {}
    for index, result in enumerate(schedule.collectives):
        calls = {plan.rank: plan.calls[index] for plan in plans if plan.calls[index].group}
        scratch = max((call.scratch_bytes for call in calls.values()), default=0)
        assert scratch == result.scratch_bytes or not scratch_as_reported
        buffers = {}
        for rank, call in calls.items():
            sizes = {name: sum(lengths) for name, lengths in call.blocks.items()}
            counts = {
                n: size // np.dtype(call.dtype).itemsize
                for n, size in (sizes | {"scratch": call.scratch_bytes}).items()
            }
            buffers[rank] = {
                name: (chance.random(count) * 1e6)
                .astype(np.int64)
                .astype(call.dtype)
                .view(np.uint8)
                if "int" in call.dtype
                else chance.random(count).astype(call.dtype).view(np.uint8)
                for name, count in counts.items()
            }
        before = {rank: {n: own[n].copy() for n in own} for rank, own in buffers.items()}
        execute(calls, buffers, seed)
        for group in {call.group for call in calls.values()}:
            check_result(
                [calls[r] for r in group], [before[r] for r in group], [buffers[r] for r in group]
            )
    return buffers


def check_result(calls, before, after):
    kind, root, dtype = calls[0].kind, calls[0].root, calls[0].dtype
    same = np.testing.assert_array_equal
    near = same if "int" in dtype else lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4)
    if kind == "custom":
        same(*(np.sort(np.concatenate([own[n] for own in after])) for n in ("input", "output")))
        return
    if "input" in before[0]:
        sent = [blocks(call, own, "input") for call, own in zip(calls, before, strict=True)]
        for position, call in enumerate(calls):
            same(
                after[position]["output"].view(dtype),
                np.concatenate([row[position] for row in sent]),
            )
            assert call.blocks["output"] == tuple(own.blocks["input"][position] for own in calls)
        return
    total = np.sum([own["data"].view(dtype) for own in before], axis=0, dtype=dtype)
    for position, call in enumerate(calls):
        result = after[position]["data"].view(dtype)
        if kind == "allreduce":
            near(result, total)
            same(after[position]["data"], after[0]["data"])
        elif kind == "reduce_scatter":
            wanted = blocks(call, {"data": total.view(np.uint8)}, "data")[position]
            near(blocks(call, after[position], "data")[position], wanted)
        elif kind == "allgather":
            same(
                result,
                np.concatenate([blocks(call, own, "data")[n] for n, own in enumerate(before)]),
            )
        elif kind == "broadcast":
            same(after[position]["data"], before[root]["data"])
        elif position == root:
            near(result, total)
