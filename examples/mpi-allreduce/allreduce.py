"""Adds up a number from every rank."""

import os

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank + 1)
print(
    f"rank {world.rank} of {world.size} on {os.environ['TRAINYARD_INSTANCE']} has the sum {total}"
)
