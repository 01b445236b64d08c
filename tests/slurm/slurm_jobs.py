"""bursar's side of the jobs that the tests give to Slurm."""

import re
from datetime import datetime
from typing import Any

from harness import Server, wait_until

BUDGETS = """budget,share,members
language,1,bursar-ana
language/pretrain,1,
vision,1,bursar-ben
"""

# Notes each run, and ends once a file called `done` appears beside it.
RESUMABLE = """
echo "run ${SLURM_RESTART_COUNT:-0}"
until [ -e done ]; do sleep 0.2; done
echo finished
"""


def own_lines(output: str) -> list[str]:
    """What a job wrote, without what Slurm and bash add when it is signalled."""
    return [line for line in output.splitlines() if not re.match(r"slurmstepd|Terminated|\[[\dT:.-]+\] error: ", line)]


def cluster_status(server: Server) -> Any:
    return server.api("GET", "/v1/status").json()["clusters"][0]


def id_of(server: Server, handle: str) -> int:
    """bursar's id for the job that Slurm calls `handle`."""

    def known() -> list[int]:
        return [job["id"] for job in server.json("jobs", "--all") if job["handle"] == handle]

    return max(wait_until(known, f"bursar to see Slurm's job {handle}"))


def started_run(server: Server, job: int, number: int = 1) -> Any:
    def started() -> Any:
        return next((run for run in server.job(job)["runs"][number - 1 :] if run["started"]), None)

    return wait_until(started, f"run {number} of job {job} to start")


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
