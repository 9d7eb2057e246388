"""Says which rank it is, where a real job would train."""

import os

env = os.environ
print(
    f"rank {env['OMPI_COMM_WORLD_RANK']} of {env['OMPI_COMM_WORLD_SIZE']},",
    f"local rank {env['OMPI_COMM_WORLD_LOCAL_RANK']} on {env['TRAINYARD_INSTANCE']},",
    f"through {env['STARTED_BY']}, in {env.get('CONDA_PREFIX', 'no environment')}",
)
