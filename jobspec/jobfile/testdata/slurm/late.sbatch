#!/bin/bash -l
#SBATCH -J late
set -e
#SBATCH --gpus=4
python train.py
