#!/bin/bash
#SBATCH --array=0-7:2%2
#SBATCH --gres=gpu
#SBATCH --signal=B:USR1@90
#SBATCH -t 20
#SBATCH --open-mode=append

srun python train.py
