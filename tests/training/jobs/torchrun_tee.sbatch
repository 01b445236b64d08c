#!/bin/bash
#SBATCH -J tee --gres=gpu:2 -t 60 -o tee-%j.out
export GLOO_SOCKET_IFNAME=lo
torchrun --nproc-per-node=2 --master-addr=127.0.0.1 --master-port="${PORT:-29712}" \
  ddp_train.py "tee-$SLURM_JOB_ID.pt" 2000 2 2>&1 | tee -a "tee-$SLURM_JOB_ID.log"
echo finished
