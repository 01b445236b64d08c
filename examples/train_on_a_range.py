#!/usr/bin/env python3
"""Training whose number of nodes may change from one run to the next.

    bursar submit --nodes 2-8 --gpus 8 --min-runtime 4h -- python3 examples/train_on_a_range.py

Each rank holds and saves only its shard of the weights, as under FSDP. Two habits make the result the same at any
size. A shard says which weights it has, so that a run of another size can cut the checkpoint anew. And the batch
depends only on the step, never on the number of ranks.
"""

import json
import os
import random
import shutil
import time
from pathlib import Path

from train import LEARNING_RATE, StopSignal, read_options
from train_on_nodes import Ranks

WEIGHTS = 24
FOLDER = Path(os.environ.get("BURSAR_CHECKPOINT_DIR", "."))
LATEST = FOLDER / "latest"

Shard = dict[int, float]  # Weights, by their places in the whole model.


def load(ranks: Ranks) -> tuple[int, Shard]:
    own = range(WEIGHTS * ranks.rank // ranks.count, WEIGHTS * (ranks.rank + 1) // ranks.count)
    if not LATEST.exists():
        return 0, dict.fromkeys(own, 0.0)
    step = int(LATEST.read_text())
    files = list((FOLDER / f"step-{step}").iterdir())
    if ranks.rank == 0:
        print(f"resuming from step {step}: {len(files)} shards on {ranks.count} nodes", flush=True)
    return step, {place: weight for file in files for place, weight in json.loads(file.read_text()) if place in own}


def write_durably(path: Path, text: str) -> None:
    with path.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def save(ranks: Ranks, step: int, shard: Shard) -> None:
    """`latest` names a step only once every rank has written its shard, so a kill leaves a whole checkpoint."""
    folder = FOLDER / f"step-{step}"
    if ranks.rank == 0:
        shutil.rmtree(folder, ignore_errors=True)  # A run of another size may have been killed while it wrote there.
        folder.mkdir()
    ranks.average([])  # Waits for every rank.
    write_durably(folder / f"shard-{ranks.rank}.json", json.dumps(list(shard.items())))
    ranks.average([])
    if ranks.rank == 0:
        write_durably(partial := LATEST.with_suffix(".partial"), str(step))
        partial.replace(LATEST)
        for older in set(FOLDER.glob("step-*")) - {folder}:
            shutil.rmtree(older)
        print(f"saved step {step}", flush=True)


def main() -> None:
    options = read_options()
    stop = StopSignal()
    ranks = Ranks()
    step, shard = load(ranks)
    while step < options.steps:
        time.sleep(options.step_seconds)
        batch = random.Random(step)
        sample = [batch.uniform(-1, 1) for _ in range(WEIGHTS)]
        own_error = sum((weight - place) * sample[place] for place, weight in shard.items())
        error, votes_to_stop = ranks.average([own_error * ranks.count, float(stop.received)])
        shard = {place: weight - LEARNING_RATE * error * sample[place] for place, weight in shard.items()}
        step += 1
        if votes_to_stop > 0 or step % options.save_every == 0:
            save(ranks, step, shard)
        if votes_to_stop > 0:
            return
    (total,) = ranks.average([sum(shard.values()) * ranks.count])
    if ranks.rank == 0:
        print(f"done: the weights add up to {total:.6f}")


if __name__ == "__main__":
    main()
