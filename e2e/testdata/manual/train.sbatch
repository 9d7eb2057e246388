#!/bin/bash
#SBATCH --job-name=train --nodes=1
python train.py "$@"
