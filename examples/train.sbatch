#!/bin/bash
#SBATCH --job-name=train
#SBATCH --gres=gpu:2
#SBATCH --time=1-00:00:00
#SBATCH --time-min=2:00:00  # The minimum runtime.
#SBATCH --output=train-%j.out

# exec lets the stop signal reach Python on every engine.
exec python3 examples/train.py "$@"
