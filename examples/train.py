#!/usr/bin/env python3
"""A training loop that survives preemption. It fits a line, where yours fits a model.

    bursar submit --min-runtime 2h -- python3 examples/train.py

Three habits make it safe to stop: load the checkpoint if there is one, only note the signal in its handler, and
replace the checkpoint in one step.
"""

import argparse
import json
import os
import random
import signal
import time
from dataclasses import asdict, dataclass
from pathlib import Path

LEARNING_RATE = 0.1


@dataclass
class Model:
    step: int = 0
    slope: float = 0.0
    offset: float = 0.0

    def gradient(self, rank: int = 0) -> list[float]:
        """On a sample that depends only on the step and the rank, so that resuming changes no result."""
        x = random.Random(f"{self.step}/{rank}").uniform(-1, 1)
        error = self.slope * x + self.offset - (3 * x + 2)
        return [error * x, error]

    def learn(self, gradient: list[float]) -> None:
        self.slope -= LEARNING_RATE * gradient[0]
        self.offset -= LEARNING_RATE * gradient[1]
        self.step += 1


class StopSignal:
    """A signal can come in the middle of a step, so the loop looks at `received` between steps."""

    def __init__(self) -> None:
        self.received = False
        signal.signal(signal.SIGTERM, self._note)

    def _note(self, _number: int, _frame: object) -> None:
        self.received = True


def checkpoint_path() -> Path:
    """bursar gives a job the same folder in every run."""
    return Path(os.environ.get("BURSAR_CHECKPOINT_DIR", ".")) / "model.json"


def load() -> Model:
    if not checkpoint_path().exists():
        print("starting from scratch", flush=True)
        return Model()
    model = Model(**json.loads(checkpoint_path().read_text()))
    print(f"resuming from step {model.step}", flush=True)
    return model


def save(model: Model) -> None:
    """A kill at the end of the grace leaves the old checkpoint or the new one, never half of one."""
    partial = checkpoint_path().with_suffix(".partial")
    with partial.open("w") as file:
        json.dump(asdict(model), file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(checkpoint_path())
    print(f"saved step {model.step}", flush=True)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Fit a line, with checkpoints.")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--step-seconds", type=float, default=0.1, help="stands in for the work on a GPU")
    parser.add_argument("--save-every", type=int, default=100, help="in steps; a dead node sends no signal")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    stop = StopSignal()
    model = load()
    while model.step < options.steps:
        time.sleep(options.step_seconds)
        model.learn(model.gradient())
        if stop.received or model.step % options.save_every == 0:
            save(model)
        if stop.received:
            return  # bursar knows that it stopped the run, and requeues the job whatever the exit code.
    print(f"done: y = {model.slope:.6f} x + {model.offset:.6f}")


if __name__ == "__main__":
    main()
