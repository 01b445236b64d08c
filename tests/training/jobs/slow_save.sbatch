#!/bin/bash
#SBATCH -J slow --gres=gpu:1 -t 60 -o slow-%j.out
# It takes longer to save than the default grace, and than Slurm's KillWait, so submit it with a grace of its own.
srun python plain.py "slow-$SLURM_JOB_ID.txt" 45
