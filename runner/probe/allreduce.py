"""One node's part in a readiness check. Arguments: master, rank, size, and gpu or cpu."""

import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist

master, rank, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
on_gpu = sys.argv[4] == "gpu" and torch.cuda.is_available()
backend = "nccl" if on_gpu else "gloo"
dist.init_process_group(
    backend,
    init_method="tcp://" + master,
    rank=rank,
    world_size=size,
    timeout=timedelta(seconds=120),
)
device = "cuda" if on_gpu else "cpu"
megabytes = 256 if on_gpu else 16
dist.all_reduce(torch.ones(1, device=device))  # makes the connections
values = torch.full((megabytes << 18,), rank + 1.0, device=device)
start = time.monotonic()
dist.all_reduce(values)
right = bool((values == size * (size + 1) / 2).all())
took = time.monotonic() - start
dist.barrier()
dist.destroy_process_group()
if not right:
    sys.exit("the all-reduce returned a wrong sum")
speed = megabytes / took
print(f"trainyard: PyTorch {torch.__version__} summed at {speed:.0f} MB/s with {backend}")
