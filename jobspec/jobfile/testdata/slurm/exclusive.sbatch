#!/bin/bash
#SBATCH --exclusive
#SBATCH --gres=gpu:8
#SBATCH --requeue
#SBATCH --mem=0

srun python train.py
