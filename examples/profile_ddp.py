"""Profile one step of ddp.py on Gloo, and save each rank's trace in the folder `traces`.

Run it with torchrun, as docs/recipes.md shows.
"""

import torch.distributed as dist

# DDP imports this, and its default arguments keep the process group of that moment for good. Gloo's
# threads would then outlive `destroy_process_group`, and may abort the process as it exits.
import torch.distributed.nn  # noqa: F401
from ddp import train
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.profiler import profile, schedule, tensorboard_trace_handler

# DDP regroups its buckets after the first step, so the fourth is one like all that follow.
with profile(
    record_shapes=True,
    schedule=schedule(wait=2, warmup=1, active=1, repeat=1),
    on_trace_ready=tensorboard_trace_handler("traces"),
) as profiler:
    register_optimizer_step_post_hook(lambda *_: profiler.step())
    train("gloo", steps=4)
dist.destroy_process_group()
