"""Real training frameworks, and the ordinary jobs of tests/training/jobs that use them."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

from harness.sandbox import REPOSITORY, Sandbox
from harness.users import User
from harness.waiting import cannot_run

TRAINING = REPOSITORY / "tests" / "training"


@functools.cache
def tool(name: str) -> Path:
    """The folder of programs that tests/find-tool has under that name."""
    found = subprocess.run([REPOSITORY / "tests/find-tool", name], capture_output=True, text=True, check=False)
    if found.returncode != 0:
        cannot_run(found.stderr.strip())
    return Path(found.stdout.strip())


def frameworks() -> Path:
    """The folder of their `python` and `torchrun`."""
    return tool("frameworks")


def install_python_package(sandbox: Sandbox) -> Path:
    """Builds its wheel with the oldest Python that it supports, and returns the folder that pip put that in."""
    source = shutil.copytree(REPOSITORY / "python", sandbox.home() / "source")
    pip = [tool("oldest-python") / "python", "-m", "pip", "--quiet"]
    sandbox.run(*pip, "wheel", "--no-index", "--no-build-isolation", source, timeout=300)
    (wheel,) = sandbox.home().glob("bursar-*-py3-none-any.whl")
    shutil.rmtree(source)
    sandbox.run(*pip, "install", "--no-index", "--target", "site-packages", wheel, timeout=300)
    return sandbox.home() / "site-packages"


def copy_training_jobs(sandbox: Sandbox, user: User) -> None:
    """Into the user's home."""
    for file in (TRAINING / "jobs").glob("*.*"):
        sandbox.write(file.name, file.read_bytes(), user)


def first_steps(output: str) -> list[int]:
    """The step at which each run began."""
    return [int(step) for step in re.findall(r"start at step (\d+)", output)]
