"""The side that runs in a job. Its tasks are started by srun, so they see what they would see on Slurm."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time

from submitit.core import job_environment, submission, utils
from submitit.slurm.slurm import SlurmJobEnvironment

from bursar import saved

_STARTED = time.monotonic()
_START_UP_SECONDS = 30  # A run's clock has gone on for about this long at most when this module is loaded.


class _StopHandler(job_environment.SignalHandler):  # type: ignore[misc]
    def has_timed_out(self) -> bool:
        """submitit's own guess takes a preemption for a time-out in a job's last ten minutes, and fails the job."""
        limit = float(self._delayed._timeout_min) * 60
        return limit > 0 and time.monotonic() - _STARTED >= limit - _START_UP_SECONDS


class BursarJobEnvironment(SlurmJobEnvironment):  # type: ignore[misc]
    _env = SlurmJobEnvironment._env | {
        "job_id": "BURSAR_JOB_ID",
        "array_job_id": "BURSAR_ARRAY_ID",
        "array_task_id": "BURSAR_ARRAY_INDEX",
    }

    def _handle_signals(self, paths: utils.JobPaths, submission: utils.DelayedSubmission) -> None:
        self._saves = hasattr(submission.function, "checkpoint")
        handler = _StopHandler(self, paths, submission)
        signal.signal(self._usr_sig(), handler.checkpoint_and_try_requeue)
        # The other tasks end on the TERM that follows the first one's checkpoint, and do not sit out the grace.
        if self.global_rank == 0:
            signal.signal(signal.SIGTERM, handler.bypass)

    def _requeue(self, countdown: int) -> None:
        if self._saves:
            saved()
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=True, timeout=60)


def main(folder: str) -> None:
    os.environ["SUBMITIT_FOLDER"] = folder
    task = BursarJobEnvironment()
    if task.global_rank > 0:  # The first task's files are the job's own output, which `bursar logs` shows.
        task.paths.folder.mkdir(parents=True, exist_ok=True)
        merged = os.environ.get("SUBMITIT_STDERR_TO_STDOUT")
        for stream, path in ((1, task.paths.stdout), (2, task.paths.stdout if merged else task.paths.stderr)):
            with path.open("a") as file:
                os.dup2(file.fileno(), stream)
    submission.process_job(folder)


if __name__ == "__main__":
    main(sys.argv[1])
