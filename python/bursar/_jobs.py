"""Jobs and arrays: what the server last said of them, and what can be done with them."""

from __future__ import annotations

import codecs
import math
import time
from collections.abc import Iterator
from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal

from bursar._errors import Refused, Unreachable
from bursar._http import TIMEOUT, Http, pauses, retrying, target

State = Literal["queued", "running", "stopping", "completed", "failed", "cancelled"]


class Job:
    """A job as it was when last read. `fields` has all that the API gives."""

    id: int
    name: str
    person: str
    budget: str
    state: State
    nodes: int
    max_nodes: int | None
    gpus: int
    run_count: int
    runtime_seconds: float
    exit_code: int | None
    end_cause: str | None
    note: str | None

    def __init__(self, http: Http, fields: dict[str, Any]) -> None:
        self._http = http
        self._take(fields)

    def _take(self, fields: dict[str, Any]) -> Job:
        self.fields = fields
        vars(self).update({name: fields[name] for name in Job.__annotations__})
        return self

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r} {self.state}>"

    @property
    def ended(self) -> bool:
        return self.state in ("completed", "failed", "cancelled")

    @property
    def submitted_at(self) -> datetime:
        return datetime.fromisoformat(self.fields["submitted_at"].replace("Z", "+00:00"))

    def refresh(self) -> Job:
        return self._take(self._http.call("GET", f"/v1/jobs/{self.id}"))

    def wait(self, timeout: float | None = None) -> Job:
        """Returns once it has ended, across preemptions and restarts of the server. Raises TimeoutError."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        waits = pauses()
        while not self.ended:
            left = deadline - time.monotonic()
            try:
                self._take(self._http.call("GET", f"/v1/jobs/{self.id}/wait", timeout=min(max(left, 0.1), TIMEOUT)))
            except Unreachable:
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"job {self.id} has not ended") from None
                time.sleep(next(waits))
        return self

    def cancel(self) -> Job:
        return self._take(self._http.call("POST", f"/v1/jobs/{self.id}/cancel", {}))

    def hold(self) -> Job:
        """Keeps it from running until it is released. A run is stopped as a preemption would stop it."""
        return self._take(self._http.call("POST", f"/v1/jobs/{self.id}/hold"))

    def release(self) -> Job:
        return self._take(self._http.call("POST", f"/v1/jobs/{self.id}/release"))

    def why(self) -> str:
        """Why it waits, runs or was stopped, as `bursar why` says it."""
        return "\n".join(self._http.call("GET", f"/v1/jobs/{self.id}/why")["sentences"])

    def log(self) -> str:
        """All that it has printed so far, over all its runs."""
        return b"".join(self._read_log(0, follow=False)).decode(errors="replace")

    def follow(self) -> Iterator[str]:
        """The lines of its log as they come, without their line ends, until it has ended."""
        pieces: list[str] = []
        for text in codecs.iterdecode(self._whole_log(), "utf-8", "replace"):
            first, *others = text.split("\n")
            pieces.append(first)
            for other in others:
                yield "".join(pieces)
                pieces = [other]
        if any(pieces):
            yield "".join(pieces)

    def _whole_log(self) -> Iterator[bytes]:
        offset = 0
        for pause in pauses():
            # A stream that was cut off can look whole, so the last read is one that began after the job's end.
            ended = retrying(self.refresh).ended
            try:
                for chunk in self._read_log(offset, follow=not ended):
                    offset += len(chunk)
                    yield chunk
                if ended:
                    return
            except Unreachable:
                pass
            time.sleep(pause)

    def _read_log(self, offset: int, follow: bool) -> Iterator[bytes]:
        with self._http.open("GET", target(f"/v1/jobs/{self.id}/logs", offset=offset, follow=follow)) as reply:
            yield from iter(reply.read1, b"")


class Array:
    """The jobs of an array. Iterating reads them anew, in the order of their indices."""

    def __init__(self, http: Http, id: int) -> None:
        self._http = http
        self.id = id

    def __repr__(self) -> str:
        return f"<Array {self.id}>"

    def __iter__(self) -> Iterator[Job]:
        jobs = [Job(self._http, fields) for fields in self._http.items("/v1/jobs", all=True, array=self.id)]
        if not jobs:
            raise Refused(f"there is no array {self.id}: an array's id is that of its first job", HTTPStatus.NOT_FOUND)
        return iter(jobs)

    def wait(self, timeout: float | None = None) -> list[Job]:
        """Returns its jobs once all have ended. Raises TimeoutError."""
        seconds = math.inf if timeout is None else timeout
        deadline = time.monotonic() + seconds
        return [job.wait(deadline - time.monotonic()) for job in retrying(lambda: list(self), seconds)]

    def cancel(self) -> None:
        self._http.call("POST", f"/v1/jobs/{self.id}/cancel", {"array": True})

    def release(self) -> None:
        self._http.call("POST", f"/v1/jobs/{self.id}/release", {"array": True})
