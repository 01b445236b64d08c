"""Machines for `bursar cluster`: each has its own namespaces and its own copy of /etc, /var and /run, on one switch."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import REPOSITORY, Result, Sandbox, cannot_run, wait_until

STAND_INS = Path(__file__).with_name("hosts")
CONTROLLERS = [Path("/sys/fs/cgroup", name) for name in ("devices", "freezer", "systemd")]
PEOPLE = {"ana": 2001, "ben": 2002}
UNUSED_MAJOR = 60  # No driver has it, so opening such a device fails with ENXIO, unless a cgroup forbids it first.
HIGHEST_MINOR = 200  # The stand-in for NVML counts its GPUs' minors down from here.


class Host:
    """With bursar's package installed, Slurm's packages not yet, and the accounts of PEOPLE."""

    def __init__(self, network: "Network", name: str, address: str, gpus: int) -> None:
        self.name, self.address, self._sandbox = name, address, network.sandbox
        self.folder = self._sandbox.folder / name
        self.folder.mkdir()
        (self.folder / "count").write_text(str(gpus))
        namespaces = ("--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc")
        cgroup = f"{self._sandbox.folder.name}/{name}"
        self._unshare = self._sandbox.spawn(
            "unshare", *namespaces, STAND_INS / "boot", name, self.folder, network.homes, cgroup
        )
        assert self._unshare.stdout and self._unshare.stdout.readline() == "ready\n", self._unshare.communicate()
        self.pid = int(Path(f"/proc/{self._unshare.pid}/task/{self._unshare.pid}/children").read_text())
        self._install(gpus)

    def _install(self, gpus: int) -> None:
        build = Path(os.environ.get("BURSAR_BUILD", REPOSITORY / "build")).resolve()
        package, programs = REPOSITORY / "deploy/package", self._sandbox.programs
        status = self.path("/var/lib/dpkg/status")
        shutil.copy(status, status.with_suffix(".installed"))
        status.write_text(re.sub(r"^Package: (slurm|munge\n).*?\n\n", "", status.read_text(), flags=re.M | re.S))
        self.run(f"""
            install -D -t /usr/local/sbin {STAND_INS}/systemctl {STAND_INS}/apt-get
            install -D -t /usr/local/lib/systemd/system {package}/*.service
            install -D -m 644 -t /etc/bursar {package}/bursar.yaml
            ln -sf {programs}/bursar /usr/local/bin/bursar
            awk -F: '$3 < 1000 || $3 >= 60000' /etc/passwd >/run/passwd && cat /run/passwd >/etc/passwd
        """)
        for person, uid in PEOPLE.items():
            self.run(f"groupadd --gid {uid} {person} && useradd --uid {uid} --gid {uid} --shell /bin/bash {person}")
        if gpus > 0:
            self.run(f"install -D {build}/libstand_in_nvml.so /usr/local/lib/libnvidia-ml.so.1 && ldconfig")
        for minor in range(HIGHEST_MINOR, HIGHEST_MINOR - gpus, -1):
            self.run(f"mknod -m 666 /dev/nvidia{minor} c {UNUSED_MAJOR} {minor}")

    def path(self, path: str) -> Path:
        """One of its files, from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def _has_joined(self) -> bool:
        return self.path("/etc/bursar/server").exists()

    def _entering(self, script: str, user: str, env: Mapping[str, str]) -> tuple[list[object], dict[str, str]]:
        home = f"/home/{user}" if user in PEOPLE else "/"
        become = ("setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups")
        command = ["nsenter", "--all", f"--target={self.pid}", *become, "env", f"--chdir={home}", "bash", "-euc"]
        return [*command, script], {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": home,
            "USER": user,
            "SLURM_CONF": "/run/slurm/conf/slurm.conf" if self._has_joined() else "/etc/slurm/slurm.conf",
            "STAND_IN_GPUS": str(self.folder),
            **env,
        }

    def run(self, script: str, user: str = "root", env: Mapping[str, str] | None = None, **options: Any) -> Result:
        command, environment = self._entering(script, user, env or {})
        return self._sandbox.run(*command, env=environment, **{"timeout": 120, **options})

    def written(self) -> dict[Path, tuple[int, int]]:
        """The inode and the time of every file in /etc and /usr/local that has been written on it."""
        folders = (self.folder / "upper/etc", self.folder / "upper/usr", self.path("/etc/slurm"))
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}

    def logs(self) -> str:
        files = sorted((self.folder / "upper/var/log").glob("*.journal"))
        return "".join(f"--- {self.name}: {file.stem} ---\n{file.read_text(errors='replace')}" for file in files)

    def power_off(self) -> None:
        self._unshare.kill()
        wait_until(lambda: not Path(f"/proc/{self.pid}/ns/net").exists(), f"{self.name} to end")


class Network:
    """A switch in a namespace of its own, and home folders that its hosts share."""

    def __init__(self, sandbox: Sandbox) -> None:
        if not all(os.access(controller, os.W_OK) for controller in CONTROLLERS):
            cannot_run("the hosts of `bursar cluster` need root, and cgroup v1")
        self.sandbox = sandbox
        self.hosts: list[Host] = []
        self.homes = sandbox.folder / "homes"
        for person, uid in PEOPLE.items():
            (self.homes / person).mkdir(parents=True)
            os.chown(self.homes / person, uid, uid)
        script = "ip link add switch up type bridge && echo ready && exec sleep infinity"
        self._switch = sandbox.spawn("unshare", "--net", "sh", "-c", script)
        assert self._switch.stdout and self._switch.stdout.readline() == "ready\n", self._switch.communicate()

    def add(self, name: str, gpus: int = 0) -> Host:
        host = Host(self, name, f"10.77.0.{len(self.hosts) + 1}", gpus)
        self.hosts.append(host)
        cable = f"ip link add {name} up master switch type veth peer name eth0 netns {host.pid}"
        self.sandbox.run("nsenter", "--net", f"--target={self._switch.pid}", *cable.split())
        host.run(f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up")
        # As on Debian, a machine knows its own name as a loopback address, and nothing knows the others'.
        host.run(f"printf '127.0.0.1 localhost\\n127.0.1.1 {name}\\n' >/etc/hosts; : >/etc/resolv.conf")
        return host

    def close(self) -> None:
        for host in self.hosts:
            print(host.logs())
            host.power_off()
        for controller in CONTROLLERS:
            wait_until(lambda own=controller / self.sandbox.folder.name: self._remove_cgroup(own), "its cgroups to go")

    def _remove_cgroup(self, cgroup: Path) -> bool:
        self.sandbox.run("find", cgroup, "-depth", "-type", "d", "-delete", check=False)
        return not cgroup.exists()
