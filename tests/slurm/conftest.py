"""One cluster of two nodes with four GPUs each serves the suite, and each test has a server of its own."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest

pytest.register_assert_rewrite("slurm_cluster", "slurm_jobs")

from harness import Sandbox, Server, User, cannot_run, wait_until  # noqa: E402
from slurm_cluster import ACCOUNTING_DAEMONS, DAEMONS, Rig, Slurm, are_installed  # noqa: E402
from slurm_jobs import BUDGETS, cluster_status  # noqa: E402
from slurm_site import start_site  # noqa: E402

# `other` stands for a partition that bursar does not own, on the same nodes.
TEST_SETTINGS = """
KillWait=3
PartitionName=other Nodes=ALL MaxTime=INFINITE State=UP
"""


@pytest.fixture(scope="session")
def slurm_is_installed() -> None:
    if not are_installed(DAEMONS):
        cannot_run("Slurm is not installed: scripts/test --all installs it")


@pytest.fixture(scope="session")
def rig(slurm_is_installed: None) -> Iterator[Rig]:
    made = Rig(TEST_SETTINGS)
    yield made
    made.close()


@pytest.fixture(scope="session")
def site(slurm_is_installed: None, ana: User, ben: User, cleo: User) -> Iterator[Rig]:
    """The test_slurm_site files use this as their rig."""
    if not are_installed(ACCOUNTING_DAEMONS):
        cannot_run("slurmdbd and MariaDB are not installed: scripts/test --all installs them")
    made = start_site(ana, ben, cleo)
    yield made
    made.close()


@pytest.fixture
def slurm(rig: Rig, sandbox: Sandbox) -> Iterator[Slurm]:
    commands = Slurm(rig, sandbox)
    log_before = len(rig.log())
    yield commands
    print(f"--- the log of slurmctld ---\n{rig.log()[log_before:]}")
    commands.clear()


@pytest.fixture
def serve_slurm(slurm: Slurm, serve: Callable[..., Server]) -> Iterator[Callable[..., Server]]:
    """Starts a server that controls the cluster, and waits until it has read it."""
    servers: list[Server] = []

    def start(*flags: object, **options: Any) -> Server:
        options = {"budgets": BUDGETS, **options, "env": slurm.rig.env | options.get("env", {})}
        servers.append(server := serve("--engine", "slurm", *flags, **options))
        wait_until(lambda: cluster_status(server)["synced"], "the server to read Slurm")
        return server

    yield start
    for server in servers:
        print(f"--- its jobs ---\n{server.bursar('jobs', '--all', check=False, timeout=10).out}")
        server.kill()


@pytest.fixture
def server(serve_slurm: Callable[..., Server]) -> Server:
    return serve_slurm()
