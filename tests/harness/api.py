"""Raw calls to the HTTP API."""

import http.client
import json
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

from harness.users import User
from harness.waiting import TIMEOUT


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def text(self) -> str:
        return self.body.decode()


def connect_as(path: Path, user: User | None = None) -> socket.socket:
    """A connection whose peer credentials are the user's: a child of that user connects our socket."""
    stream = socket.socket(socket.AF_UNIX)
    if user is None or user.uid == os.geteuid():
        error = stream.connect_ex(str(path))
    elif child := os.fork():
        error = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    else:
        error = 1
        try:
            os.setgroups([])
            os.setgid(user.gid)
            os.setuid(user.uid)
            error = stream.connect_ex(str(path))
        finally:
            os._exit(error)
    if error:
        stream.close()
        raise OSError(error, os.strerror(error))
    stream.settimeout(TIMEOUT)
    return stream


def call(
    connection: http.client.HTTPConnection, method: str, target: str, body: object, headers: Mapping[str, str]
) -> Reply:
    """Sends bytes as they are, and any other body as JSON."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    kind = {} if content is None else {"Content-Type": "application/json"}
    try:
        connection.request(method, target, content, {**kind, **headers})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()
