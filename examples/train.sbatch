#!/bin/bash
#SBATCH --job-name=train
#SBATCH --gres=gpu:2
#SBATCH --time=1-00:00:00
#SBATCH --time-min=2:00:00  # The minimum runtime.
#SBATCH --output=train-%j.out

# On Kubernetes only the first process gets the stop signal, and exec makes that Python.
exec python3 examples/train.py "$@"
