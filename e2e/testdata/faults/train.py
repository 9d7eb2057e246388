"""Trains with DDP, and has the rank FAULT_RANK commit FAULT in its first attempt."""

import ctypes
import os
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 6
FAULT_STEP = 3


def commit(fault: str) -> None:
    print("committing", fault)
    if fault == "exception":
        raise ValueError("a bad batch")
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "sleep":
        time.sleep(3600)
    os.kill(os.getpid(), signal.Signals[fault])


def main() -> None:
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    checkpoint = Path(os.environ["TRAINYARD_OUTPUT_DIR"], "checkpoint.pt")
    first = 0
    if checkpoint.exists():
        first, weights = torch.load(checkpoint)
        model.load_state_dict(weights)
        print("resumed at step", first)

    faulty = os.environ["FAULT_RANK"] == str(dist.get_rank())
    for step in range(first, STEPS):
        if step == FAULT_STEP:
            Path(os.environ["TMPDIR"], "warm").touch()
            if faulty and os.environ["TRAINYARD_ATTEMPT"] == "1":
                commit(os.environ["FAULT"])
        model(torch.randn(8, 4)).square().mean().backward()
        if dist.get_rank() == 0:
            torch.save((step + 1, model.state_dict()), checkpoint)
            print("step", step)
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
