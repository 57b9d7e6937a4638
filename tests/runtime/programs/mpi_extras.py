"""What a program may do around its planned calls. The plan is test_mpi_comm.py's `EXTRAS`."""

import numpy as np
from mpi4py import MPI

import swot.mpi

comm = swot.mpi.world()
rank = comm.rank

total = np.full(10, rank, np.float32)
comm.Dup().Allreduce(MPI.IN_PLACE, [total, MPI.FLOAT])
assert total.tolist() == [3] * 10
message = np.full(5, rank + 7)
if rank == 0:
    comm.Send(message, 1, tag=3)
elif rank == 1:
    comm.Recv(message, 0)
    assert message.tolist() == [7] * 5
# This count is that of one block, not of the buffer.
block = np.zeros(3)
comm.Reduce_scatter_block([np.arange(9.0), 3, MPI.DOUBLE], block)
assert block.tolist() == [9 * rank + 3 * n for n in range(3)]
assert swot.mpi.report().packet == {}

# One rank alone uses a derived datatype, and all must leave the plan with it.
spaced, every_other = np.full(10, rank, np.float32), MPI.FLOAT.Create_vector(5, 1, 2).Commit()
comm.Bcast([spaced, 1, every_other] if rank == 2 else spaced[:5], root=1)
assert spaced.tolist() == [[1] * 5 + [0] * 5, [1] * 10, [1, 2] * 5][rank]

# A blocking message must not overtake a nonblocking one.
first, second = np.full(4, rank + 1), np.full(4, rank + 2)
if rank == 0:
    request = comm.Isend(first, 1)
    comm.Send(second, 1)
    request.Wait()
elif rank == 1:
    comm.Recv(first, 0)
    comm.Recv(second, 0)
    assert (first[0], second[0]) == (1, 2)

assert comm.allgather(rank) == [0, 1, 2]
comm.Iallreduce(MPI.IN_PLACE, total).Wait()
assert total.tolist() == [9] * 10
comm.Barrier()
MPI.Finalize()
