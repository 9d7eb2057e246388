#!/bin/bash
#SBATCH --ntasks=5
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --gpus-per-task=1

srun python train.py
