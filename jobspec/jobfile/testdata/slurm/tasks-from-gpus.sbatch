#!/bin/bash
#SBATCH --gpus=3
#SBATCH --ntasks-per-gpu=2

srun python train.py
