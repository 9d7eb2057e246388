name: train
command: python train.py
