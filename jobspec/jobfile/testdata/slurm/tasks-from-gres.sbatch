#!/bin/bash
#SBATCH -N2
#SBATCH --gpus-per-node=4
#SBATCH --gpus-per-task=2

srun python train.py
