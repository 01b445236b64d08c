"""Requests to the server, each on a connection of its own, so that threads and forks can share a client."""

from __future__ import annotations

import http.client
import json
import math
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

from bursar._endpoint import Endpoint
from bursar._errors import Error, NoServer, Refused, Unreachable

T = TypeVar("T")

TIMEOUT = 60.0
_LONGEST_PAUSE = 1.0


def target(path: str, **query: object) -> str:
    given = {
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def pauses() -> Iterator[float]:
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 2, _LONGEST_PAUSE)


def retrying(attempt: Callable[[], T], seconds: float = math.inf) -> T:
    """Outlasts a restart of the server. `attempt` must be safe to repeat."""
    deadline = time.monotonic() + seconds
    waits = pauses()
    while True:
        try:
            return attempt()
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
        time.sleep(next(waits))


class Http:
    def __init__(self, endpoint: Endpoint, timeout: float = TIMEOUT) -> None:
        self.endpoint = endpoint
        self._timeout = timeout

    def call(
        self,
        method: str,
        where: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Any:
        with self.open(method, where, body, headers, timeout) as reply:
            text = reply.read()
        try:
            return json.loads(text)
        except ValueError:
            raise Error(f"{self.endpoint.address} did not answer in JSON: check the address") from None

    def items(self, path: str, **query: object) -> Iterator[Any]:
        page: Any = {"next": None}
        while True:
            page = self.call("GET", target(path, after=page["next"], **query))
            yield from page["items"]
            if page["next"] is None:
                return

    @contextmanager
    def open(
        self,
        method: str,
        where: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        headers = {**(headers or {}), "Content-Type": "application/json"}
        if authorization := self.endpoint.authorization(method, where):
            headers["Authorization"] = authorization
        prefix = self.endpoint.url.path.rstrip("/") if self.endpoint.url else ""
        with closing(self._connect(timeout or self._timeout)) as connection:
            try:
                # A server that refuses a body closes before it has all been sent. Its answer says why.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, prefix + where, None if body is None else json.dumps(body), headers)
                with connection.getresponse() as reply:
                    if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
                        raise self._problem(reply)
                    yield reply
            except (OSError, http.client.HTTPException) as failure:
                raise Unreachable(f"lost the connection to {self.endpoint.address}: {failure}") from None

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        endpoint = self.endpoint
        host = endpoint.url.netloc if endpoint.url else "localhost"
        connection = http.client.HTTPConnection(host, timeout=timeout)
        if endpoint.url and endpoint.url.scheme == "https":
            connection = http.client.HTTPSConnection(host, timeout=timeout, context=self._trust())
        try:
            if endpoint.socket:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(timeout)
                connection.sock.connect(endpoint.socket)
            else:
                connection.connect()
        except ssl.SSLCertVerificationError as failure:
            raise Error(
                f"the certificate of {endpoint.address} is not trusted ({failure.verify_message}): "
                "check the address, or name its authority in BURSAR_CA_FILE"
            ) from None
        except OSError as failure:
            connection.close()
            raise NoServer(
                f"no server answers at {endpoint.address} ({failure}): start one, or set BURSAR_SERVER"
            ) from None
        return connection

    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.endpoint.ca_file)
        except OSError:
            raise Error(f"cannot read certificates from {self.endpoint.ca_file}: name a PEM file") from None

    def _problem(self, reply: http.client.HTTPResponse) -> Error:
        try:
            message = str(json.loads(reply.read())["detail"])
        except (ValueError, KeyError, TypeError):
            message = f"{self.endpoint.address} answered {reply.status}: check that it is a bursar server"
        if reply.status == HTTPStatus.TOO_MANY_REQUESTS or reply.status > HTTPStatus.NOT_IMPLEMENTED:
            return Unreachable(message)
        return Refused(message, reply.status)
