"""Waiting for conditions, and giving up on a suite."""

import os
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

import pytest

T = TypeVar("T")

TIMEOUT = 60.0


def wait_until(probe: Callable[[], T | None], what: str = "a condition", timeout: float = TIMEOUT) -> T:
    """Returns the probe's first true answer."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (answer := probe()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return answer


def cannot_run(reason: str) -> NoReturn:
    """Skips the test, except in CI, where everything must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"cannot run: {reason}")
    pytest.skip(reason)
