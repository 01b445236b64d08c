"""A real Slurm cluster on loopback, and its commands as its users run them."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import REPOSITORY, Result, Sandbox, User, cannot_run, wait_until
from harness.sandbox import public_folder

RIG = Path(__file__).with_name("slurm-rig")
DEPLOY = REPOSITORY / "deploy" / "slurm"
DAEMONS = ("/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged")
ACCOUNTING_DAEMONS = ("/usr/sbin/slurmdbd", "/usr/sbin/mariadbd")
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")


def are_installed(programs: tuple[str, ...]) -> bool:
    return all(map(os.path.exists, programs))


def needs_freezer() -> None:
    if not os.access("/sys/fs/cgroup/freezer", os.W_OK):
        cannot_run("Slurm's tracking by cgroup is tested on the freezer of cgroup v1, which this machine lacks")


class Rig:
    """The daemons. With `for_bursar` they get deploy/slurm's files, and then `conf`.

    `files` are further inputs of slurm-rig, in which /etc/slurm stands for the rig's folder.
    """

    def __init__(
        self,
        conf: str = "",
        for_bursar: bool = True,
        nodes: int = 2,
        gpus: int = 4,
        gpu_type: str = "",
        cgroups: bool = False,
        accounting: bool = False,
        files: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = public_folder()
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._options = {
            "SLURM_RIG_GPU_TYPE": gpu_type,
            "SLURM_RIG_CGROUPS": "1" if cgroups else "",
            "SLURM_RIG_ACCOUNTING": "1" if accounting else "",
        }
        if for_bursar:
            conf = (DEPLOY / "bursar.conf").read_text().replace("/etc/slurm", str(self.folder)) + conf
            for name in ("job_submit.lua", "bursar-prolog"):
                shutil.copy(DEPLOY / name, self.folder)
        for name, text in {"extra.conf": conf, **(files or {})}.items():
            (self.folder / name).write_text(text.replace("/etc/slurm", str(self.folder)))
            (self.folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
        self._rig("up", nodes, gpus)

    def _rig(self, action: str, *words: object) -> None:
        subprocess.run(
            [RIG, action, self.folder, *map(str, words)],
            check=True,
            env=os.environ | self._options,
            stdout=subprocess.DEVNULL,
        )

    def signal(self, daemon: str, name: str) -> None:
        self._rig("signal", daemon, name)

    def restart(self, daemon: str) -> None:
        self._rig("restart", daemon)

    @contextmanager
    def plugin_ending_in(self, lua: str) -> Iterator[None]:
        """slurmctld loads job_submit.lua again whenever its time, in whole seconds, has moved on."""
        plugin = self.folder / "job_submit.lua"
        shipped, changed = plugin.read_text(), int(time.time())
        plugin.write_text(shipped + lua)
        os.utime(plugin, (changed + 1, changed + 1))
        try:
            yield
        finally:
            plugin.write_text(shipped)
            os.utime(plugin, (changed + 2, changed + 2))

    def controller_pid(self) -> int:
        return int((self.folder / "run" / "slurmctld.pid").read_text())

    def log(self) -> str:
        return (self.folder / "log" / "slurmctld.log").read_text(errors="replace")

    def close(self) -> None:
        self._rig("down")
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class Slurm:
    rig: Rig
    sandbox: Sandbox

    def run(self, *argv: object, **options: Any) -> Result:
        return self.sandbox.run(*argv, env=self.rig.env | options.pop("env", {}), **options)

    def spawn(self, *argv: object, **options: Any) -> "subprocess.Popen[str]":
        return self.sandbox.spawn(*argv, env=self.rig.env | options.pop("env", {}), **options)

    def sbatch(self, user: User | None, *options: object, script: str = "exec sleep 600") -> str:
        """Submits a bash script, and returns Slurm's id for it."""
        return self.run("sbatch", "--parsable", *options, user=user, stdin=f"#!/bin/bash\n{script}\n").out.strip()

    def field(self, job: str, name: str) -> str:
        """One of the fields of `squeue -O`."""
        return self.run("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}:").out[:-1]

    def wait_for(self, job: str, state: str) -> None:
        def reached() -> bool:
            now = self.field(job, "State")
            assert now == state or now not in ENDED, f"Slurm's job {job} ended as {now}: {self.field(job, 'Comment')}"
            return now == state

        wait_until(reached, f"Slurm's job {job} to be {state}")

    def wait_for_comment(self, job: str, text: str) -> str:
        return wait_until(lambda: seen if text in (seen := self.field(job, "Comment")) else None, f"{text!r} in squeue")

    def wait_for_saved_state(self) -> None:
        """slurmctld saves its jobs up to five seconds after it has answered, and a kill before that loses them."""
        mark = str(self.sandbox.folder / "saved-state")
        job = self.sbatch(None, "--hold", "--partition=other", f"--job-name={mark}")
        state = self.rig.folder / "state" / "job_state"
        wait_until(lambda: state.exists() and mark.encode() in state.read_bytes(), "slurmctld to save its jobs")
        self.run("scancel", job)

    def output(self, user: User, job: str) -> str:
        path = self.sandbox.home(user) / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def wait_for_output(self, user: User, job: str, text: str) -> str:
        return wait_until(lambda: seen if text in (seen := self.output(user, job)) else None, f"{text!r} from {job}")

    def node(self, name: str, field: str) -> str:
        return self.run("sinfo", "--noheader", "--partition=gpu", f"--nodes={name}", f"--Format={field}:").out.strip()

    def requests(self) -> Counter[str]:
        """How many of each kind of request slurmctld has served since it started."""
        report = self.run("sdiag").out.partition("statistics by user")[0]
        return Counter({kind: int(count) for kind, count in re.findall(r"(\w+) +\( *\d+\) count:(\d+)", report)})

    def clear(self) -> None:
        """Cancels every job, and waits for the nodes to empty."""
        if jobs := set(self.run("squeue", "--noheader", "--format=%F").out.split()):
            self.run("scancel", "--quiet", *jobs, check=False)
        wait_until(lambda: not self.run("squeue", "--noheader").out, "Slurm's jobs to end")
