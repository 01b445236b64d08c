"""The store on a real PostgreSQL: the same tests as on SQLite, an outage, moving in and out, and a standby."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import REPOSITORY, Server, wait_until
from harness.crashes import every_job_runs_once_through_crashes
from harness.postgres import Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


def health(server, query=""):
    return server.api("GET", f"/healthz{query}").status


def test_the_store_and_server_tests_pass_here_too(postgres, sandbox):
    program = Path(os.environ.get("BURSAR_BUILD", REPOSITORY / "build")).resolve() / "server_test"
    # Each of those is dozens of new stores, and the random kills below cover the same ground.
    but_the_slowest = "--gtest_filter=-*AKillAtEachWrite*"
    ran = sandbox.run(program, but_the_slowest, env={"BURSAR_TEST_POSTGRES": postgres.new_database()}, timeout=300)
    assert "OK ] PausedLeader" in ran.out


def test_every_acknowledged_job_runs_once_through_random_kills(postgres, serve):
    every_job_runs_once_through_crashes(serve("--database", postgres.new_database()), kills=6)


def test_every_features_statements_run_here(postgres, serve):
    server = serve("--database", postgres.new_database(), budgets="budget,share\na,1\nb,1\n")
    for command in (
        "run --budget a -- true",
        "budget set a --share 2 --reason more",
        "budget lend a b --share 10% --until 1d --reason spare",
        "budget request b --share 3 --reason deadline",
        "budget approve 1",
        "budget default a",
        "budget whatif --set a=5 --replay 1d",
        "submit --dry-run -- true",
        "drain node1 --reason fan",
        "undrain node1",
        "token create",
    ):
        server.bursar(*command.split())
    server.restart()
    paths = {route["path"] for route in server.api("GET", "/v1/routes").json()["items"] if route["method"] == "GET"}
    for path in sorted(paths - {"/v1/events"}):
        answer = server.api("GET", path.replace("{id}", "1").replace("{name}", "node1"))
        assert answer.status < 500, (path, answer)
    assert "PostgreSQL" not in server.log()


def test_a_lost_database_refuses_new_work_stops_no_job_and_recovers_by_itself(postgres, serve):
    server = serve("--database", postgres.new_database())
    job = server.submit(sh="echo began; while [ ! -e go ]; do sleep 0.05; done; exit 5")
    server.wait_for_log(job, "began")
    postgres.stop()
    try:
        refused = server.api("POST", "/v1/jobs", {"command": ["true"]})
        assert (refused.status, health(server)) == (503, 503)
        assert "the store is failing" in refused.json()["detail"]
        assert "PostgreSQL" in server.json("status")["store"]["trouble"]
        late = Server(server.sandbox, *server.flags[2:4])
        assert late.bursar("serve", *late.flags, check=False).code == 1, "systemd restarts it unless it exits 2"
        server.sandbox.write("go", "")
    finally:
        postgres.start()

    wait_until(lambda: health(server) == 200, "the server to recover")
    assert server.bursar("wait", job, check=False).code == 5
    assert server.bursar("logs", job).out == "began\n"
    assert server.json("verify")["runs"] == 1


def test_a_lab_moves_from_sqlite_to_postgres_and_back_with_a_job_running(postgres, server):
    job = server.submit(sh="echo began; while [ ! -e go ]; do sleep 0.05; done")
    before = wait_until(lambda: server.job(job)["started_at"], "the job to start")
    url = postgres.new_database()
    server.stop()
    server.bursar("backup", "first.db", "--state", server.state)
    server.bursar("restore", "first.db", "--database", url)
    server.flags += ["--database", url]
    server.start()
    assert server.json("status")["store"]["kind"] == "postgresql"
    assert "replaces none" in server.mistake("restore", "first.db", "--database", url)

    server.bursar("backup", "second.db")
    server.stop()
    server.flags[-1] = f"sqlite:{server.state}/back.db"
    server.bursar("restore", "second.db", "--database", server.flags[-1])
    server.start()
    server.sandbox.write("go", "")
    assert server.wait_for(job, "completed")["started_at"] == before
    assert server.bursar("logs", job).out == "began\n"


@pytest.fixture
def leader_and_standby(postgres, serve, sandbox):
    """Of the servers and their store alone, so Slurm is one that never answers. tests/slurm does it with jobs."""
    for program in ("scontrol", "squeue", "sinfo", "sbatch", "scancel"):
        absent = sandbox.write(f"absent/{program}", "#!/bin/sh\nexit 1\n", mode=0o755).parent
    flags = ("--engine", "slurm", "--shadow", "--database", postgres.new_database())
    return [serve(*flags, env={"PATH": f"{absent}:/usr/bin:/bin"}, listen=True) for _ in range(2)]


def test_a_standby_is_scraped_with_a_token_until_the_leader_revokes_it(leader_and_standby):
    leader, standby = leader_and_standby
    token = leader.json("token", "create", "--read-only")

    def scrape():
        return standby.tcp("GET", "/metrics", token=token["token"])

    wait_until(lambda: "bursar_leader 0" in scrape().text, "the standby to know the token")
    leader.bursar("token", "revoke", token["id"])
    wait_until(lambda: scrape().status == 401, "the standby to refuse the token")


def test_a_standby_takes_over_from_a_paused_leader_and_hands_back_when_killed(leader_and_standby):
    first, second = leader_and_standby
    assert (health(first, "?leader"), health(second, "?leader"), health(second)) == (200, 503, 200)
    assert "standby" in second.api("GET", "/v1/jobs").json()["detail"]

    first.process.send_signal(signal.SIGSTOP)
    paused = time.monotonic()
    wait_until(lambda: health(second, "?leader") == 200, "the standby to lead")
    print(f"took over in {time.monotonic() - paused:.1f} s")
    first.process.send_signal(signal.SIGCONT)
    assert first.api("PUT", "/v1/budgets/default", {}).status == 503
    wait_until(lambda: first.api("GET", "/v1/status").json()["role"] == "standby", "the old leader to stand by")

    second.kill()
    wait_until(lambda: health(first, "?leader") == 200, "the first to lead again")
