# torchrun needs no flags: it starts one process per GPU, or one without GPUs.
name: ddp-torchrun
command: torchrun train.py
roles:
  - name: worker
    replicas: 2
    # gpus: 8
