"""Real Unix users: system accounts with no password, made on first use and kept for the next run."""

import contextlib
import os
import pwd
import subprocess
from dataclasses import dataclass

from harness.waiting import cannot_run, wait_until


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int

    def __str__(self) -> str:
        return self.name


def current_user() -> User:
    return User(pwd.getpwuid(os.geteuid()).pw_name, os.geteuid(), os.getegid())


def unix_user(first_name: str) -> User:
    """The account bursar-NAME. The prefix keeps tests away from anyone's real account."""
    if os.geteuid() != 0:
        cannot_run("acting as several users needs root")
    name = f"bursar-{first_name}"

    def find_or_add() -> pwd.struct_passwd | None:
        with contextlib.suppress(KeyError):
            return pwd.getpwnam(name)
        # It fails while another run holds the password file, hence the retries.
        subprocess.run(["/usr/sbin/useradd", "--system", "--home-dir", "/", "--shell", "/bin/bash", name], check=False)
        return None

    entry = wait_until(find_or_add, f"useradd {name}", timeout=10)
    return User(name, entry.pw_uid, entry.pw_gid)
