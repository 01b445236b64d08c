"""Finds the server and the caller's credentials, by the command line's rules."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from bursar._errors import Error

_SYSTEM_STATE = Path("/var/lib/bursar")
_SOCKET = "bursar.sock"


@dataclass(frozen=True)
class Endpoint:
    address: str
    socket: str | None = None
    url: SplitResult | None = None
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None

    def authorization(self, method: str, target: str) -> str | None:
        if self.token:
            return f"Bearer {self.token}"
        credential = _munge_credential(f"bursar {method} {target}") if self.url else None
        return credential and f"Munge {credential}"


def default_socket() -> Path:
    """A person's own server comes before the machine's."""
    shared = _SYSTEM_STATE / _SOCKET
    state, home = os.environ.get("XDG_STATE_HOME"), os.environ.get("HOME")
    if os.geteuid() == 0 or not (state or home):
        return shared
    own = Path(state or f"{home}/.local/state", "bursar", _SOCKET)
    return shared if not os.path.exists(own) and os.path.exists(shared) else own


def find_endpoint(server: str | None, token: str | None, ca_file: str | None) -> Endpoint:
    address = server or os.environ.get("BURSAR_SERVER") or f"unix:{default_socket()}"
    mistake = Error(f"{address!r} is not a server's address: write unix:PATH or https://HOST:PORT")
    if address.startswith(("http://", "https://")):
        try:
            url = urlsplit(address)
            if not url.hostname or url.port == 0 or re.search(r"[@?#]|[^!-~]", address):
                raise mistake
        except ValueError:
            raise mistake from None
        return Endpoint(
            address, url=url, token=_find_token(token), ca_file=ca_file or os.environ.get("BURSAR_CA_FILE") or None
        )
    path = re.sub(r"^unix:(//(?=/))?", "", address)
    if not path or not address.startswith(("unix:", "/", ".")):
        raise mistake
    path = os.path.abspath(os.path.join(path, _SOCKET) if os.path.isdir(path) else path)
    return Endpoint(f"unix:{path}", socket=path)


def _find_token(given: str | None) -> str | None:
    token = given or os.environ.get("BURSAR_TOKEN")
    if not token and (path := os.environ.get("BURSAR_TOKEN_FILE")):
        try:
            token = Path(path).read_text("utf-8-sig").split()[0]
        except (OSError, ValueError, IndexError):
            raise Error(f"cannot read a token from {path}: check the file's path") from None
    if token and re.search(r"[^!-~]", token):
        raise Error("the token has spaces or odd characters in it: copy it again")
    return token


def _munge_credential(payload: str) -> str | None:
    """On a Slurm cluster, MUNGE vouches for the caller."""
    if not shutil.which("munge"):
        return None
    conf = os.environ.get("SLURM_CONF", "/etc/slurm/slurm.conf")
    settings = Path(conf).read_text(errors="replace") if os.access(conf, os.R_OK) else ""
    sockets = re.findall(r"^\s*AuthInfo[^#\n]*socket=([^,\s#]+)", settings, re.MULTILINE)
    command = ["munge", "--ttl=60", *(f"--socket={socket}" for socket in sockets[:1])]
    return subprocess.run(command, input=payload, capture_output=True, text=True, check=False).stdout.strip() or None
