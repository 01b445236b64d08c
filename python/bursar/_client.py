from __future__ import annotations

import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bursar._endpoint import find_endpoint
from bursar._errors import NoServer, Unreachable
from bursar._http import Http, retrying
from bursar._jobs import Array, Job, State
from bursar._options import Options, submission

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SUBMIT_PATIENCE = 30.0


@dataclass(frozen=True)
class Budget:
    """One budget on one cluster. `fields` has all that the API gives."""

    budget: str
    cluster: str
    fraction: float
    standing: float | None
    allotment_gpu_seconds: float
    used_gpu_seconds: float
    share_gpus: float
    holding_gpus: float
    may_spend: bool
    fields: dict[str, Any] = field(repr=False)


class Client:
    """By default it finds the server and its credentials as the command line does."""

    def __init__(self, server: str | None = None, *, token: str | None = None, ca_file: str | None = None) -> None:
        self._http = Http(find_endpoint(server, token, ca_file))

    def __repr__(self) -> str:
        return f"Client({self._http.endpoint.address!r})"

    def submit(self, command: Sequence[object], **options: Unpack[Options]) -> Job:
        """Queues a command, to run as the caller in this folder and environment."""
        return Job(self._http, self._submit(command, options))

    def submit_array(self, command: Sequence[object], indices: int | str, **options: Unpack[Options]) -> Array:
        """One job for each index, which it finds in BURSAR_ARRAY_INDEX. `indices` is a count, or as in "0-99%8"."""
        array = indices if isinstance(indices, str) else f"0-{indices - 1}"
        return Array(self._http, self._submit(command, options, array=array)["id"])

    def job(self, id: int) -> Job:
        return Job(self._http, self._http.call("GET", f"/v1/jobs/{id:d}"))

    def array(self, id: int) -> Array:
        return Array(self._http, id)

    def jobs(
        self,
        *,
        all: bool = False,
        mine: bool = False,
        state: State | None = None,
        person: str | None = None,
        budget: str | None = None,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Iterator[Job]:
        """Queued and running jobs, oldest first; with `all`, ended ones too. `name` is text that a name contains."""
        person = self._http.call("GET", "/v1/me")["person"] if mine else person
        label = [f"{key}={value}" for key, value in labels.items()] if labels else None
        found = self._http.items("/v1/jobs", all=all, state=state, person=person, budget=budget, name=name, label=label)
        return (Job(self._http, fields) for fields in found)

    def budgets(self) -> list[Budget]:
        """Parents come first."""
        names = Budget.__annotations__.keys() - {"fields"}
        return [Budget(**{name: each[name] for name in names}, fields=each) for each in self._http.items("/v1/budgets")]

    def _runs_in_pod(self, options: Mapping[str, Any]) -> bool:
        named = options.get("clusters")
        clusters = self._http.call("GET", "/v1/status")["clusters"] if options.get("image") else []
        return any(each["engine"] == "kubernetes" for each in clusters if not named or each["name"] in named)

    def _submit(self, command: Sequence[object], options: Mapping[str, Any], **more: object) -> Any:
        body = submission(command, options, self._runs_in_pod(options)) | more
        key = {"Idempotency-Key": uuid.uuid4().hex}

        def send() -> Any:
            return self._http.call("POST", "/v1/jobs", body, key)

        try:
            job = send()
        except NoServer:
            raise
        except Unreachable:
            # It may have arrived, and only an answer tells whether the job exists. The key makes asking again safe.
            try:
                job = retrying(send, _SUBMIT_PATIENCE)
            except Unreachable as failure:
                raise Unreachable(f"{failure}; it may have accepted the job, so check before trying again") from None
        for warning in job["warnings"]:
            warnings.warn(warning, stacklevel=3)
        return job
