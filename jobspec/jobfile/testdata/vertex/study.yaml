studySpec:
  metrics: [{metricId: loss, goal: MINIMIZE}]
trialJobSpec:
  workerPoolSpecs:
    machineSpec:
      machineType: n2-highcpu-16
    containerSpec:
      imageUri: example/trainer
      env:
