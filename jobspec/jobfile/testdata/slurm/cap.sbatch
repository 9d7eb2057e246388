#!/bin/bash
#SBATCH -n 2 --ntasks-per-node=4

srun python train.py
