#!/bin/bash
#SBATCH --job-name="per task"
#SBATCH --nodes=3   # one task each
#SBATCH --ntasks=3
#SBATCH --gpus-per-task=2
#SBATCH --cpus-per-task=3

srun python train.py
