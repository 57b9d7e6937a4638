"""The shim as a torch.distributed backend and as an mpi4py communicator."""
