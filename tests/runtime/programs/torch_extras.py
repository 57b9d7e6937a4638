"""What a script may do around its planned calls. The plan: an allreduce, then a message 0 to 1."""

import torch
import torch.distributed as dist
from forking import run_ranks

import swot.torch


def main():
    dist.init_process_group("swot")
    rank, size = dist.get_rank(), dist.get_world_size()
    assert dist.get_backend() == "swot"

    def iteration():
        total = torch.full((10,), float(rank), requires_grad=True)
        future = dist.all_reduce(total, async_op=True).get_future()
        assert future.then(lambda done: done.value()[0] * 2).wait().tolist() == [6] * 10
        total.untyped_storage().resize_(0)  # as FSDP does
        message = torch.full((8,), 7 if rank == 0 else 0)
        if rank == 0:
            dist.send(message[:5], 1, tag=3)
        elif rank == 1:
            strided = message[::2].new_zeros(16)[::2]
            assert dist.recv(strided, 0, tag=3) == 0
            assert strided.tolist() == [7] * 5 + [0] * 3

    iteration()
    with torch.inference_mode():
        frozen = torch.ones(6, 2).t()
        dist.all_reduce(frozen)
    assert frozen.tolist() == [[3] * 6] * 2
    assert swot.torch.report().packet == {}

    # Each is given the tensor of an unfinished call, on the plan and off it.
    chained = torch.ones(200)
    works = [dist.all_reduce(own, async_op=True) for own in (chained, chained[:50], chained)]
    works[-1].wait()
    assert chained.tolist() == [27] * 50 + [9] * 150

    dist.barrier()
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": rank})
    assert objects == [{"rank": other} for other in range(size)]
    gathered = [torch.zeros(1) for _ in range(size)] if rank == 0 else None
    dist.gather(torch.tensor([float(rank)]), gathered)
    assert rank or torch.cat(gathered).tolist() == [0, 1, 2]
    uneven = [torch.zeros(rank + 1) for _ in range(size)]
    dist.all_to_all(uneven, [torch.full((to + 1,), float(rank)) for to in range(size)])
    assert [own.tolist() for own in uneven] == [[source] * (rank + 1) for source in range(size)]
    sparse = torch.eye(3)[rank].to_sparse()
    dist.all_reduce(sparse)
    assert sparse.to_dense().tolist() == [1, 1, 1]

    # A receive that is posted long before its send holds up no collective.
    message = torch.full((4,), rank)
    early = dist.irecv(message, 0) if rank == 1 else None
    dist.barrier()
    if rank == 0:
        dist.send(message, 1)
        dist.send(message + 5, 1)
    elif rank == 1:
        early.wait()
        assert message.tolist() == [0] * 4
        assert (dist.recv(message), message.tolist()) == (0, [5] * 4)
    dist.destroy_process_group()


run_ranks(main, 3)
