#!/bin/bash
#SBATCH -J torchrun -N 2 --ntasks-per-node=1 --gres=gpu:4 -t 60 -o torchrun-%j.out
#SBATCH --mail-type=ALL --mail-user=nobody
export GLOO_SOCKET_IFNAME=lo
srun bash -c 'exec torchrun --nnodes=2 --nproc-per-node=1 --node-rank=$SLURM_NODEID --master-addr=127.0.0.1 --local-addr=127.0.0.1 --master-port=${PORT:-29711} ddp_train.py ddp-$SLURM_JOB_ID.pt 2000'
