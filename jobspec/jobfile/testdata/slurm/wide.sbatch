#!/bin/bash
#SBATCH -n 40

srun python train.py
