#!/bin/bash
#SBATCH -N 3 -n 4 --ntasks-per-node=2

srun python train.py
