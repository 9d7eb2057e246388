#!/bin/bash
#SBATCH --nodes=2
#SBATCH -G 6

srun python train.py
