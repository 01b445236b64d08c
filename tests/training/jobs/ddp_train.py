"""An ordinary DDP loop: a checkpoint every 1000 steps, and one on TERM, which the ranks agree on.

Usage: ddp_train.py CHECKPOINT STEPS [LOADER_WORKERS]
"""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

path, steps, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 0
stop = []
signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
step = 0


def say(text):
    if dist.get_rank() == 0:
        print(text, flush=True)


def save():
    time.sleep(1)  # Stands for a large model.
    if dist.get_rank() == 0:
        torch.save({"model": model.state_dict(), "step": step}, path + ".tmp")
        os.replace(path + ".tmp", path)
    say(f"saved step {step}")


if os.path.exists(path):
    saved = torch.load(path)
    model.load_state_dict(saved["model"])
    step = saved["step"]
say(f"start at step {step}, world {dist.get_world_size()}")
for batch in torch.utils.data.DataLoader(torch.randn(4 * (steps - step), 8), batch_size=4, num_workers=workers):
    optimizer.zero_grad()
    model(batch).pow(2).mean().backward()
    optimizer.step()
    step += 1
    time.sleep(0.5)
    if step % 4 == 0:
        say(f"reached step {step}")
    stopping = torch.tensor([len(stop)])
    dist.all_reduce(stopping)
    if stopping.item():
        save()
        sys.exit(0)
    if step % 1000 == 0:
        save()
say("done")
