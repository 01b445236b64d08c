"""Servers on loopback that receive what bursar sends: webhooks, and mail through msmtp."""

import email
import email.policy
import json
import shutil
import threading
from collections.abc import Callable
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness.sandbox import free_port
from harness.waiting import cannot_run, wait_until


class WebReceiver(ThreadingHTTPServer):
    """Keeps what it is sent. `answer` gives the status for a path, and may take its time."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received: list[tuple[str, Any]] = []
        self.answer: Callable[[str], int] = lambda _path: 200
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def posts(self, count: int, path: str = "") -> list[Any]:
        """Those to paths that end so, once there are that many."""

        def found() -> list[Any]:
            return [body for target, body in self.received if target.endswith(path)]

        wait_until(lambda: len(found()) >= count, f"{count} webhooks")
        return found()

    def events(self, count: int, path: str = "") -> list[str]:
        return [post["event"] for post in self.posts(count, path)]

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Recorder(BaseHTTPRequestHandler):
    server: WebReceiver

    def do_POST(self) -> None:
        self.server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(self.server.answer(self.path))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()


class MailReceiver:
    """An SMTP server. `config` has bursar reach it through msmtp, a real sendmail."""

    def __init__(self) -> None:
        if not shutil.which("msmtp"):
            cannot_run("msmtp is not installed: scripts/setup installs it")
        from aiosmtpd.controller import Controller

        self.received: list[tuple[list[str], Message]] = []
        self.refuse = False
        port = free_port()
        self._controller = Controller(self, hostname="127.0.0.1", port=port, ready_timeout=60)
        self._controller.start()
        self.config = (
            f"mail:\n  sendmail: [msmtp, --host=127.0.0.1, --port={port}]\n"
            "  from: bursar@lab.example\n  domain: lab.example\n"
        )

    async def handle_DATA(self, _server: object, _session: object, envelope: Any) -> str:  # noqa: N802
        if self.refuse:
            return "451 try again later"
        self.received.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def mails(self, count: int) -> list[tuple[list[str], Message]]:
        """Each with its envelope's recipients, once there are that many."""
        wait_until(lambda: len(self.received) >= count, f"{count} mails")
        return self.received

    def close(self) -> None:
        self._controller.stop()
