#!/bin/bash
#SBATCH --ntasks=6
#SBATCH --ntasks-per-gpu=3

srun python train.py
