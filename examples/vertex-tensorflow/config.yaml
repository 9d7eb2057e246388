workerPoolSpecs:
  - machineSpec:
      machineType: n1-standard-4
    replicaCount: 1
    containerSpec:
      imageUri: tensorflow/tensorflow
      command: [python3, train.py]
  - machineSpec:
      machineType: n1-standard-4
    replicaCount: 2
    containerSpec:
      imageUri: tensorflow/tensorflow
      command: [python3, train.py]
