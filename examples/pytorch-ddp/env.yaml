# One process per instance, which finds its peers through env://.
name: ddp-env
command: python train.py
roles:
  - name: worker
    replicas: 2
    # gpus: 1
