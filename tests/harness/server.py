"""A real `bursar serve`, and the ways to talk to it."""

import http.client
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.api import Reply, call, connect_as
from harness.sandbox import Result, Sandbox, free_port
from harness.users import User
from harness.waiting import TIMEOUT, wait_until


class Server:
    """`flags` go to `serve`; `config` and `budgets` are the text of those files; `listen` adds a loopback port."""

    def __init__(
        self,
        sandbox: Sandbox,
        *flags: object,
        gpus: int | None = 8,
        nodes: int = 1,
        config: str | None = None,
        budgets: str | None = None,
        listen: bool = False,
        user: User | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.sandbox = sandbox
        self.user = user
        self.env = dict(env or {})
        name = Path(tempfile.mktemp(prefix="server-", dir=sandbox.home(user))).name
        self.state = sandbox.home(user) / name
        self.socket = self.state / "bursar.sock"
        self.address = f"unix:{self.socket}"
        self.log_file = sandbox.write(f"{name}.log", "", user)
        self.config_file = sandbox.home(user) / f"{name}.yaml"
        self.port = free_port() if listen else None
        self.url = f"http://127.0.0.1:{self.port}"

        self.flags: list[object] = ["--state", self.state, *flags]
        if gpus is not None and "--engine" not in flags:
            self.flags += ["--logical-gpus", gpus, "--logical-nodes", nodes]
        if config is not None:
            self.flags += ["--config", sandbox.write(self.config_file.name, config, user)]
        if budgets is not None:
            self.flags += ["--budgets", sandbox.write(f"{name}.csv", budgets, user)]
        if listen:
            self.flags += ["--listen", f"127.0.0.1:{self.port}"]
        self.process: subprocess.Popen[str]

    def start(self, wait: bool = True) -> "Server":
        with self.log_file.open("a") as log:
            program = self.sandbox.programs / "bursar"
            self.process = self.sandbox.spawn(
                program, "serve", *self.flags, user=self.user, env=self.env, stdout=log, stderr=log
            )
        if wait:
            wait_until(self._answers, "the server to answer")
        return self

    def _answers(self) -> bool:
        assert self.process.poll() is None, f"the server exited {self.process.returncode}:\n{self.log()}"
        try:
            return self.api("GET", "/healthz").status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self) -> None:
        """As after a crash: kill -9, and a new server on the same state."""
        self.kill()
        self.start()

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def environment(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        return {"BURSAR_SERVER": self.address, **(extra or {})}

    def bursar(self, *words: object, env: Mapping[str, str] | None = None, **options: Any) -> Result:
        """Runs a command against this server, as `user=` if given. It must succeed unless `check=False`."""
        return self.sandbox.bursar(*words, env=self.environment(env), **options)

    def spawn(self, *words: object, env: Mapping[str, str] | None = None, **options: Any) -> "subprocess.Popen[str]":
        """The same, in the background."""
        return self.sandbox.spawn(self.sandbox.programs / "bursar", *words, env=self.environment(env), **options)

    def json(self, *words: object, **options: Any) -> Any:
        return self.bursar(*words, "--json", **options).json()

    def mistake(self, *words: object, **options: Any) -> str:
        """Runs a command that must exit 2 with one line, and returns the line."""
        return self.bursar(*words, check=False, **options).mistake()

    def api(
        self,
        method: str,
        target: str,
        body: object = None,
        user: User | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """One call on the Unix socket."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = connect_as(self.socket, user)
        return call(connection, method, target, body, headers or {})

    def tcp(
        self,
        method: str,
        target: str,
        body: object = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """One call on the port of a server made with `listen=True`."""
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        return call(connection, method, target, body, {**bearer, **(headers or {})})

    def submit(self, *words: object, sh: str | None = None, **options: Any) -> int:
        """Submits a job and returns its id. `sh` is a shell command for it to run."""
        command = () if sh is None else ("--", "sh", "-c", sh)
        return int(self.bursar("submit", *words, *command, **options).out)

    def job(self, job: int) -> Any:
        reply = self.api("GET", f"/v1/jobs/{job}")
        assert reply.status == http.HTTPStatus.OK, reply
        return reply.json()

    def wait_for(self, job: int, *states: str, runs: int = 0, timeout: float = TIMEOUT) -> Any:
        """Returns the job once it is in one of the states, with at least that many runs."""

        def reached() -> Any:
            found = self.job(job)
            if found["state"] in states and len(found["runs"]) >= runs:
                return found
            assert found["state"] not in ("completed", "failed", "cancelled"), f"it ended instead: {found}"
            return None

        return wait_until(reached, f"job {job} to be {' or '.join(states)}", timeout)

    def wait_for_log(self, job: int, text: str) -> str:
        """Returns the job's log once it holds the text."""
        return wait_until(lambda: log if text in (log := self.bursar("logs", job).out) else None, f"{text!r} in a log")
