"""A DDP script whose only changes for swot are the import and the backend's name.

Record its job, solve it and run it on the emulated fabric, as docs/runtime.md shows.
"""

import argparse

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import swot.torch  # noqa: F401


def train(backend: str, steps: int) -> nn.Module:
    dist.init_process_group(backend)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 1)
    )
    parallel = DistributedDataParallel(model, bucket_cap_mb=1)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.01, momentum=0.9)
    torch.manual_seed(1 + dist.get_rank())
    for step in range(steps):
        inputs = torch.randn(32, 64)
        loss = nn.functional.mse_loss(parallel(inputs), inputs[:, :4].sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        mean_loss = loss.detach()
        dist.all_reduce(mean_loss, dist.ReduceOp.AVG)
        if dist.get_rank() == 0 and step % 5 == 4:
            print(f"step {step + 1}: loss {mean_loss:.4f}")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="swot")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--save", metavar="FILE", help="where rank 0 writes the weights")
    options = parser.parse_args()
    model = train(options.backend, options.steps)
    if options.save and dist.get_rank() == 0:
        torch.save(model.state_dict(), options.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
