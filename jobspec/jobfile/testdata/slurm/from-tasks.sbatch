#!/bin/bash
#SBATCH --ntasks=6
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-task=1
#SBATCH --mem-per-gpu=2G
#SBATCH --time=10:30

srun python train.py
