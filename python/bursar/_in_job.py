"""What a training loop calls."""

from __future__ import annotations

import functools
import os
import signal
import threading
import warnings
from types import FrameType

from bursar._endpoint import find_endpoint
from bursar._errors import Error
from bursar._http import Http

_SAVE_TIMEOUT = 5.0
_told_to_stop = threading.Event()


@functools.cache
def _listen() -> None:
    """For TERM, which bursar sends to any job that has no handler for a stop signal of its own."""
    if threading.current_thread() is not threading.main_thread():
        raise Error("call bursar.stopping() from the main thread first")
    earlier = signal.getsignal(signal.SIGTERM)

    def on_term(number: int, frame: FrameType | None) -> None:
        _told_to_stop.set()
        if callable(earlier):
            earlier(number, frame)

    def leave_child_alone() -> None:
        # A pool ends its workers with TERM, and would wait for ever for one that only took note of it.
        if signal.getsignal(signal.SIGTERM) is on_term:
            signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)
        _listen.cache_clear()

    signal.signal(signal.SIGTERM, on_term)
    os.register_at_fork(after_in_child=leave_child_alone)


def stopping() -> bool:
    """Whether the job has been told to stop. If so, save and exit within the grace.

    From the first call on, the stop signal no longer ends the process.
    """
    _listen()
    return _told_to_stop.is_set()


def _own_job(http: Http) -> int | None:
    variable = os.environ.get
    if variable("BURSAR_JOB_ID"):
        return int(os.environ["BURSAR_JOB_ID"])
    array = variable("SLURM_ARRAY_JOB_ID")
    handle = f"{array}_{variable('SLURM_ARRAY_TASK_ID')}" if array else os.environ["SLURM_JOB_ID"]
    jobs = list(http.items("/v1/jobs", handle=handle))
    if len(jobs) > 1:
        jobs = [job for job in jobs if job["cluster"] == variable("SLURM_CLUSTER_NAME")]
    return int(jobs[0]["id"]) if jobs else None


def saved() -> None:
    """Tells bursar that the job has just saved its work. It never fails the job, and does nothing outside one."""
    if not os.environ.get("BURSAR_JOB_ID") and not os.environ.get("SLURM_JOB_ID"):
        return
    try:
        http = Http(find_endpoint(None, None, None), _SAVE_TIMEOUT)
        if (job := _own_job(http)) is not None:
            http.call("POST", f"/v1/jobs/{job}/saved")
    except Error as failure:
        warnings.warn(f"this save is not recorded: {failure}", stacklevel=2)
