"""Trains a classifier with DistributedDataParallel, on GPUs where there are any.

Nothing here is particular to Trainyard but the output folder's variable.
"""

import hashlib
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

FEATURES = 16
CLASSES = 4
SAMPLES = 2048


def make_dataset() -> TensorDataset:
    """Returns the same samples on every rank, labelled by a hidden linear rule."""
    source = torch.Generator().manual_seed(0)
    inputs = torch.randn(SAMPLES, FEATURES, generator=source)
    rule = torch.randn(FEATURES, CLASSES, generator=source)
    return TensorDataset(inputs, (inputs @ rule).argmax(dim=1))


def fingerprint(model: nn.Module) -> str:
    values = nn.utils.parameters_to_vector(model.parameters()).tolist()
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def main() -> None:
    if torch.cuda.is_available():
        backend, device = "nccl", torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    else:
        backend, device = "gloo", torch.device("cpu")
    dist.init_process_group(backend)
    rank = dist.get_rank()
    print(f"rank {rank} of {dist.get_world_size()} is training on {device}")

    network = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, CLASSES))
    model = DistributedDataParallel(network.to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    dataset = make_dataset()
    sampler: DistributedSampler[int] = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=64, sampler=sampler)

    epochs = int(os.environ.get("EPOCHS", "10"))
    for epoch in range(1, epochs + 1):
        sampler.set_epoch(epoch)
        total = 0.0
        for inputs, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}/{epochs} loss {total / len(loader):.4f}")

    print(f"weights {fingerprint(network)}")
    if rank == 0:
        output = Path(os.environ.get("TRAINYARD_OUTPUT_DIR", "."))
        torch.save(network.state_dict(), output / "model.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
