"""A throwaway PostgreSQL server, which listens only on a socket in a folder of its own."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.sandbox import public_folder
from harness.waiting import TIMEOUT, cannot_run


def _programs() -> Path:
    """Debian keeps the server's programs off PATH, in a folder for each version."""
    on_path = shutil.which("initdb")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not on_path and not installed:
        cannot_run("PostgreSQL is not installed: scripts/test --all installs it")
    return Path(on_path or installed[-1]).resolve().parent


class Postgres:
    """Use it in a `with`. `new_database()` returns the URL of an empty database."""

    def __init__(self, primary: "Postgres | None" = None) -> None:
        """With a `primary`, it is that one's hot standby."""
        self.primary = primary
        self.programs = _programs()
        self.folder = public_folder()
        self._numbers = itertools.count(1)
        self._account: dict[str, Any] = {}
        if os.geteuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self) -> "Postgres":
        if self.primary:
            source = f"--dbname={self.primary.url('postgres')}"
            self._run("pg_basebackup", "--pgdata=data", source, "--write-recovery-conf", "--checkpoint=fast", "-N")
        else:
            self._run("initdb", "--pgdata=data", "--username=bursar", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        options = f"-c listen_addresses= -c unix_socket_directories={self.folder} -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "--pgdata=data", "--wait", "--log=log", f"--options={options}")

    def stop(self) -> None:
        """With no warning to its clients, as in a crash."""
        self._run("pg_ctl", "stop", "--pgdata=data", "--wait", "--mode=immediate")

    def promote(self) -> None:
        self._run("pg_ctl", "promote", "--pgdata=data", "--wait")

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Its connections stay open, and nothing answers on them."""
        first = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        others = self.sql(self.url("postgres"), "SELECT pid FROM pg_stat_activity").split()

        def tell_all(what: signal.Signals) -> None:
            for pid in (first, *map(int, others)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, what)

        tell_all(signal.SIGSTOP)
        try:
            yield
        finally:
            tell_all(signal.SIGCONT)

    def url(self, database: str) -> str:
        return f"postgres://bursar@/{database}?host={self.folder}"

    def new_database(self) -> str:
        name = f"store{next(self._numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url: str, statement: str) -> str:
        return self._run("psql", "--no-psqlrc", "--tuples-only", "--no-align", f"--command={statement}", url).strip()

    def _run(self, program: str, *words: str) -> str:
        done = subprocess.run(
            [self.programs / program, *words],
            cwd=self.folder,
            env={"LC_ALL": "C"},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
            **self._account,
        )
        assert done.returncode == 0, f"{program} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout
