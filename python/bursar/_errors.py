from __future__ import annotations


class Error(Exception):
    """Any failure that bursar reports."""


class Refused(Error):  # noqa: N818
    """The server refused a request, and changed nothing. The text is the server's own."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Unreachable(Error):  # noqa: N818
    """The server is away, or is a standby."""


class NoServer(Unreachable):
    """No connection was made, so the request had no effect."""
