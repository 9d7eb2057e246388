#!/bin/bash
#SBATCH --ntasks=4
#SBATCH --ntasks-per-gpu=2
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=2

srun python train.py
