#!/bin/bash
#SBATCH --gpus-per-node=2
#SBATCH --gpus=2
#SBATCH --gpus-per-task=2
#SBATCH --cpus-per-gpu=5

srun python train.py
