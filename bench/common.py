"""What the benchmarks share."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BURSAR_BUILD", BENCH.parent / "build"))
HOUR = 3600


@dataclass(frozen=True)
class Cost:
    output: str
    cpu_seconds: float
    megabytes: float


def run(*command: object) -> Cost:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} exited with {process.returncode}")
    return Cost(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def warmup(days: int) -> int:
    return min(7, days // 3)


def simulate(scenario: Path, out: Path, days: int, *options: str) -> Cost:
    period = ("--until", f"{days}d", "--warmup", f"{warmup(days)}d")
    return run(BUILD / "bursar", "simulate", scenario, *options, *period, "--out", out)


def print_table(title: str, header: Sequence[str], body: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *body):
        print(f"| {' | '.join(row)} |", flush=True)
