#!/bin/bash
#SBATCH --nodes=1 --cpus-per-task=2
#SBATCH hetjob
#SBATCH --nodes=2 --ntasks-per-node=2 --gres=gpu:2

srun python train.py
