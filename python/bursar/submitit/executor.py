"""The side that submits jobs and collects their results."""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from submitit.core import core, utils
from submitit.core.job_environment import JobEnvironment

from bursar import Array, Client, Error, Job, Options, Refused, Unreachable
from bursar._endpoint import default_socket

_STATES = {"queued": "PENDING", "stopping": "COMPLETING"}
_SHARED = {"timeout_min", "mem_gb", "cpus_per_task", "gpus_per_node", "tasks_per_node", "stderr_to_stdout"}
_SET_BY_EXECUTOR = {
    "gpus",
    "cpus",
    "memory_mib",
    "time_limit",
    "signal",
    "output",
    "error",
    "image",
    "hold",
    "mounts",
    "max_nodes",
}
_USUAL_GRACE = 90  # What submitit asks of Slurm.


def _bursar_id(job_id: str) -> int:
    """submitit's name for a job of an array is ARRAY_INDEX, and an array's ids follow each other."""
    return sum(int(part) for part in job_id.split("_"))


class BursarInfoWatcher(core.InfoWatcher):  # type: ignore[misc]
    _last_status_check: float

    def get_state(self, job_id: str, mode: str = "standard") -> str:
        return str(self.get_info(job_id, mode).get("State", "UNKNOWN"))

    def update(self) -> None:
        """One listing for each array, whatever its size."""
        self._num_calls += 1
        client = Client()
        try:
            for first, is_array in {each.partition("_")[:2] for each in self._registered - self._finished}:
                jobs = list(client.array(int(first))) if is_array else [client.job(int(first))]
                for index, job in enumerate(jobs):
                    job_id = f"{first}_{index}" if is_array else first
                    state = "TIMEOUT" if job.end_cause == "time_limit" else _STATES.get(job.state, job.state.upper())
                    self._info_dict[job_id] = {"JobID": job_id, "State": state}
                    if job.ended:
                        self._finished.add(job_id)
        except Unreachable:
            pass  # Jobs go on while the server restarts.
        self._last_status_check = time.time()


class BursarJob(core.Job[core.R]):  # type: ignore[misc]
    watcher = BursarInfoWatcher(delay_s=10)

    def cancel(self, check: bool = True) -> None:
        try:
            job = Client().job(_bursar_id(self.job_id))
            if not job.ended:
                job.cancel()
        except Error:
            if check:
                raise


class BursarExecutor(core.Executor):  # type: ignore[misc]
    """Takes submitit's shared parameters, `array_parallelism`, and those of bursar.Options that it does not set."""

    job_class = BursarJob

    def __init__(self, folder: str | Path, max_num_timeout: int = 3, python: str | None = None) -> None:
        super().__init__(folder)
        self.max_num_timeout = max_num_timeout
        self.python = python or sys.executable

    @classmethod
    def affinity(cls) -> int:
        """Slurm's is 2 wherever there is an srun, which may be bursar's own, and that of this machine alone is 1."""
        srun = shutil.which("srun")
        has_slurm = srun is not None and Path(srun).resolve().name != "bursar"
        return 3 if not has_slurm and (os.environ.get("BURSAR_SERVER") or os.path.exists(default_socket())) else 0

    @classmethod
    def _valid_parameters(cls) -> set[str]:
        return _SHARED | {"array_parallelism"} | (Options.__annotations__.keys() - _SET_BY_EXECUTOR)

    def _internal_update_parameters(self, **parameters: Any) -> None:
        if unknown := parameters.keys() - self._valid_parameters():
            raise ValueError(f"bursar has no parameter {min(unknown)!r}, only {sorted(self._valid_parameters())}")
        self.parameters.update(parameters)

    def _options(self, is_array: bool) -> dict[str, Any]:
        given = self.parameters.get
        tasks, cpus_per_task = given("tasks_per_node", 1), given("cpus_per_task", 1)
        options = {name: value for name, value in self.parameters.items() if name in Options.__annotations__}
        variables = {
            "SUBMITIT_EXECUTOR": self.name(),
            "SUBMITIT_STDERR_TO_STDOUT": "1" if given("stderr_to_stdout") else "",
            "BURSAR_SBATCH": "1",
            "SLURM_NTASKS": str(tasks * given("nodes", 1)),
            "SLURM_NTASKS_PER_NODE": str(tasks),
            "SLURM_CPUS_PER_TASK": str(cpus_per_task),
        }
        return {"name": "submitit", **options} | {
            "gpus": given("gpus_per_node", 0),
            "cpus": tasks * cpus_per_task if given("cpus_per_task") else None,
            "memory_mib": round(given("mem_gb", 0) * 1024) or None,
            "time_limit": given("timeout_min", 0) * 60 or None,
            "signal": JobEnvironment.USR_SIG,
            "output": _pattern(self.folder, "out", is_array),
            "error": None if given("stderr_to_stdout") else _pattern(self.folder, "err", is_array),
            "env": {**given("env", {}), **variables},
            "hold": True,  # Until its function is in its folder, whose name may depend on its id.
        }

    def _internal_process_submissions(self, functions: Sequence[utils.DelayedSubmission]) -> list[core.Job[Any]]:
        is_array = len(functions) > 1
        more: dict[str, object] = {} if "grace" in self.parameters else {"warning_seconds": _USUAL_GRACE}
        if is_array:
            limit = self.parameters.get("array_parallelism")
            more["array"] = f"0-{len(functions) - 1}" + (f"%{limit}" if limit else "")
        command = ["srun", "--unbuffered", self.python, "-u", "-m", "bursar.submitit.task", self.folder]
        client = Client()
        try:
            first = client._submit(command, self._options(is_array), **more)["id"]
        except Refused as refusal:
            raise utils.FailedSubmissionError(str(refusal)) from None

        held: Array | Job = client.array(first) if is_array else client.job(first)
        tasks = range(self.parameters.get("nodes", 1) * self.parameters.get("tasks_per_node", 1))
        ids = [f"{first}_{index}" for index in range(len(functions))] if is_array else [str(first)]
        jobs: list[core.Job[Any]] = [BursarJob(self.folder, job_id, tasks) for job_id in ids]
        try:
            for job, function in zip(jobs, functions):
                function.set_timeout(self.parameters.get("timeout_min", 0), self.max_num_timeout)
                job.paths.folder.mkdir(parents=True, exist_ok=True)
                function.dump(job.paths.submitted_pickle)
        except BaseException:
            held.cancel()
            raise
        held.release()
        return jobs


def _pattern(folder: Path, extension: str, is_array: bool) -> str:
    """submitit's name for the first task's log, in the patterns of `--output`."""
    job = "%A_%a" if is_array else "%j"
    tags = {"%j": job, "%A": "%A" if is_array else "%j", "%a": "%a", "%t": "0"}
    return re.sub("%[jAat]?", lambda tag: tags.get(tag[0], "%%"), f"{folder}/%j_%t_log.{extension}")
