#!/bin/bash
#SBATCH -N2 -t 1-02:30
#SBATCH --ntasks-per-node 4
#SBATCH --gres=gpu:4
#SBATCH -c 2
#SBATCH --mem=8g
#SBATCH --out=%x-%j.log
#SBATCH --mail-type=END

srun python train.py
