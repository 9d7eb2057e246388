name: first-job
command: python3 train.py
env:
  EPOCHS: "40"
  PAUSE: "0.2" # seconds between epochs, so that there is time to watch
roles:
  - name: worker
    replicas: 2
