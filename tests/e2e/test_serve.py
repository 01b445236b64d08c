"""Starting, configuring and stopping the server, and whose jobs it runs."""

import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from harness import Server, wait_until


def test_with_no_configuration_it_serves_its_own_user_from_their_home(sandbox, ana):
    server = sandbox.spawn("bursar", "serve", user=ana)
    wait_until((sandbox.home(ana) / ".local/state/bursar/bursar.sock").exists, "the default socket")
    assert sandbox.bursar("run", "--gpus", 0, "--", "id", "-un", user=ana).out == f"{ana}\n"
    assert "runs jobs only for its own user" in sandbox.bursar("status", user=ana).out
    server.terminate()
    assert server.wait() == 0


def test_a_server_that_is_not_root_refuses_other_people(serve, ana, ben):
    server = serve(user=ana)
    server.state.chmod(0o755)
    assert "only for its own user" in server.log()
    for other in (ben, None):
        assert "only for its own user" in server.mistake("submit", "--", "true", user=other)
    assert server.json("jobs", "--all", user=ana) == []


def test_jobs_run_as_their_owners_and_are_theirs_alone(server, ana, ben):
    job = server.submit("--env", "SECRET=hunter2", sh="id -un; pwd; sleep 600", user=ana)
    assert server.wait_for_log(job, "/").split() == [ana.name, str(server.sandbox.home(ana))]

    for command in (["cancel"], ["logs"], ["update", "--priority", 1]):
        assert f"belongs to {ana}" in server.mistake(*command, job, user=ben)
    assert "hunter2" not in server.bursar("show", job, "--json", user=ben).out
    assert server.json("show", job, user=ana)["environment"]["SECRET"] == "hunter2"
    assert server.sandbox.run("cat", server.state / "bursar.db", user=ben, check=False).code != 0
    assert server.job(job)["state"] == "running"

    server.bursar("cancel", job, "--reason", "the node is on fire")
    assert server.wait_for(job, "cancelled")["note"] == "by root: the node is on fire"


def test_a_second_server_on_one_state_folder_is_refused(server):
    assert "another server is already using" in server.mistake("serve", *server.flags)
    assert server.bursar("run", "--", "echo", "still here").out == "still here\n"


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("policy:\n  window: 7d\n  max_grace: soon\n", ":3: policy.max_grace"),
        ("jobs:\n  max_array_sise: 5\n", ":2: jobs.max_array_sise"),
        ("\nengine: pbs\n", ":2: engine"),
        ("clusters:\n  a b: {engine: local}\n", ":2: clusters.a b"),
        ("local:\n  log_retention: 0s\n", ":2: local.log_retention"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_line_and_leaves_nothing(sandbox, config, complaint):
    server = Server(sandbox, config=config)
    assert f"{server.config_file}{complaint}" in server.mistake("serve", *server.flags)
    assert not server.state.exists()


def test_check_reads_the_configuration_and_starts_nothing(sandbox):
    good, bad = Server(sandbox, config="jobs:\n  max_retries: 3\n"), Server(sandbox, config="job: {}\n")
    assert good.bursar("serve", "--check", *good.flags).out == "The configuration is good.\n"
    assert ":1: job" in bad.mistake("serve", "--check", *bad.flags)
    assert not good.state.exists()


def test_sighup_takes_a_good_configuration_and_keeps_the_last_after_a_bad_one(serve):
    server = serve(config="policy:\n  max_min_runtime: 2h\n")

    def reload(config, expected):
        server.config_file.write_text(config)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: expected in server.log(), f"{expected!r} in the server's log")

    assert "2h" in server.mistake("submit", "--min-runtime", "3h", "--", "true")
    reload("policy:\n  max_min_runtime: 4h\n", "reloaded the configuration")
    server.submit("--min-runtime", "3h", sh="true")
    reload("policy:\n  max_min_runtime: 6h\njobs:\n  max_retries: many\n", ":4: jobs.max_retries")
    reload("policy:\n  max_min_runtime: 6h\n  window: 1d\n", "needs a restart")
    assert "4h" in server.mistake("submit", "--min-runtime", "5h", "--", "true")


def test_a_store_from_a_newer_version_is_refused_untouched(server):
    server.stop()
    store = server.state / "bursar.db"
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE facts SET value = '999' WHERE name = 'format'")
    before = store.read_bytes()
    for command in (["serve", *server.flags], ["verify", "--state", server.state]):
        assert "format 999, from a newer bursar" in server.mistake(*command)
    assert store.read_bytes() == before


def test_the_socket_takes_calls_from_the_moment_that_it_appears(server):
    for _ in range(20):
        server.kill()
        server.socket.unlink()
        server.start(wait=False)
        while not server.socket.exists():
            assert server.process.poll() is None, server.log()
        with socket.socket(socket.AF_UNIX) as caller:
            assert caller.connect_ex(str(server.socket)) == 0
