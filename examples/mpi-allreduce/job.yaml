name: allreduce
framework: mpi
# Debian's python3-mpi4py is for this Python.
command: mpirun /usr/bin/python3 allreduce.py
roles:
  - {replicas: 2, tasks: 2}
