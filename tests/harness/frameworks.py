"""Real training frameworks, and the ordinary jobs of tests/training/jobs that use them."""

import functools
import re
import subprocess
from pathlib import Path

from harness.sandbox import REPOSITORY, Sandbox
from harness.users import User
from harness.waiting import cannot_run

TRAINING = REPOSITORY / "tests" / "training"


@functools.cache
def frameworks() -> Path:
    """The folder of their `python` and `torchrun`."""
    found = subprocess.run([TRAINING / "find-frameworks"], capture_output=True, text=True, check=False)
    if found.returncode != 0:
        cannot_run(found.stderr.strip())
    return Path(found.stdout.strip())


def copy_training_jobs(sandbox: Sandbox, user: User) -> None:
    """Into the user's home."""
    for file in (TRAINING / "jobs").glob("*.*"):
        sandbox.write(file.name, file.read_bytes(), user)


def first_steps(output: str) -> list[int]:
    """The step at which each run began."""
    return [int(step) for step in re.findall(r"start at step (\d+)", output)]
