#!/bin/bash
#SBATCH --gpus=8
#SBATCH --gpus-per-node=4

srun python train.py
