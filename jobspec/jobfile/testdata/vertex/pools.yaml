# A primary, two workers, no parameter servers, and an evaluator.
displayName: four-positions
labels: {team: vision}
jobSpec:
  workerPoolSpecs:
    - machineSpec:
        machineType: n1-standard-8
        acceleratorType: NVIDIA_TESLA_T4
        acceleratorCount: 2
      replicaCount: 1
      containerSpec: &program
        imageUri: example/trainer:3
        command: [python, train.py]
        args: ["--rate", 1.10, "--seed", 010, "", "a  b", "$HOME", no]
        env:
          - {name: ROOT, value: /data}
          - {name: FILES, value: "$(ROOT)/x $$(ROOT) $(NONE) ${ROOT}"}
    - machineSpec:
        machineType: a2-highgpu-2g
      replicaCount: 2
      diskSpec:
        bootDiskSizeGb: 300
        scratchGb: 10
      containerSpec: *program
    - {}
    - machineSpec:
        machineType: e2-highmem-2
      replicaCount: 1
      containerSpec:
        imageUri: example/evaluator:1
        args: [--once]
  scheduling:
    timeout: 5400s
    strategy: SPOT
    disableRetries: yes
  baseOutputDirectory:
    outputUriPrefix: gs://results/run-1/
  network: projects/1/global/networks/main
