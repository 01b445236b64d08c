"""What could be meant in two ways is refused, and what has one meaning gets it."""

import signal
import time

import pytest

from harness import Server, wait_until


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("local: {log_retention: 30}", "no unit"),
        ("local: {log_retention: 6M}", "months or minutes"),
        ("policy: {max_min_runtime: 8}", "no unit"),
        ("access: {max_token_lifetime: 90}", "no unit"),
        ("health: {repair_timeout: 30}", "no unit"),
        ("access: {administrators: [ana ben]}", "several items"),
        ("state: ~/bursar", "in full"),
    ],
)
def test_a_setting_that_reads_two_ways_is_refused(sandbox, config, cause):
    file = sandbox.write("c.yaml", config)
    assert cause in sandbox.bursar("serve", "--check", "--logical-gpus", 1, "--config", file, check=False).mistake()


def test_an_option_that_counts_days_needs_a_unit(server):
    for words in (["token", "create", "--expires", 30], ["budget", "whatif", "--set", "a=1", "--replay", 14]):
        assert "no unit" in server.mistake(*words)
    assert "months or minutes" in server.mistake("report", "--from", "6M")


def test_a_list_may_be_written_on_one_line(serve, ana, ben):
    server = serve(config=f"access:\n  administrators: {ana}, {ben}\n")
    assert all(server.api("GET", "/v1/me", user=user).json()["administrator"] for user in (ana, ben))


@pytest.mark.parametrize("check", ["./check.sh {node}", "[./check.sh, '{node}']"])
def test_a_commands_paths_are_from_the_configurations_folder(sandbox, serve, check):
    sandbox.write("etc/check.sh", "#!/bin/sh\ntouch checked\n", mode=0o755)
    config = sandbox.write("etc/c.yaml", f"health:\n  interval: 1\n  check: {check}\n")
    serve("--config", config)
    wait_until((config.parent / "checked").exists, "the check")


def test_a_change_with_a_query_is_refused(serve):
    server = serve(budgets="budget,share\nlanguage,1\nvision,1\n")
    reply = server.api("PUT", "/v1/budgets?dry_run=true", {"csv": "budget,share\nlanguage,1\n"})
    assert (reply.status, "'dry_run'" in reply.json()["detail"]) == (400, True)
    assert len(server.json("budget", "list")) == 2
    token = server.json("token", "create")["id"]
    for method, target in (("DELETE", f"/v1/tokens/{token}"), ("POST", "/v1/nodes/node1/undrain")):
        assert server.api(method, target, {"dry_run": True}).status == 400


def test_the_stores_path_is_from_the_configurations_folder(sandbox, serve):
    config = sandbox.write("etc/c.yaml", "database: sqlite:lab.db\n")
    serve("--config", config)
    assert [str(file.relative_to(sandbox.home())) for file in sandbox.home().rglob("lab.db")] == ["etc/lab.db"]


def test_an_accent_names_the_same_budget_however_it_is_composed(sandbox):
    sandbox.write("s/nodes.csv", "node,gpus\nn,8\n")
    sandbox.write("s/budgets.csv", "budget,share\ncaf\u00e9,1\n")
    sandbox.write(
        "s/jobs.csv", "job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime\nj,u,cafe\u0301,0,1,1,9,9"
    )
    sandbox.bursar("simulate", "s", "--out", "out")
    assert "completed" in (sandbox.home() / "out/runs.csv").read_text()


@pytest.mark.parametrize(
    ("config", "good", "warning"),
    [
        ("policy: {window: 14d}", False, "reload was refused"),
        ("jobs: {max_retries: many}", False, "reload was refused"),
        ("local: {log_retension: 1d}", False, "reload was refused"),
        ("local: {log_retention: 1d}", True, "needs a restart"),
        ("access: {listen: '127.0.0.1:1'}", True, "needs a restart"),
    ],
)
def test_the_check_answers_as_a_reload_does_and_status_shows_what_was_not_taken_up(serve, ana, config, good, warning):
    first = f"access: {{administrators: [{ana}]}}"
    server = serve(config=first)

    def reload(text):
        server.config_file.write_text(text)
        server.process.send_signal(signal.SIGHUP)

    reload(config)
    assert (server.bursar("serve", "--check", *server.flags, check=False).code == 0) == good
    wait_until(lambda: warning in server.bursar("status").out, "the warning")
    assert server.api("GET", "/v1/me", user=ana).json()["administrator"] != good
    reload(first)
    wait_until(lambda: not server.json("status")["warnings"], "the warning to go")


def test_a_reload_during_start_up_does_not_end_the_server(sandbox):
    server = Server(sandbox).start(wait=False)
    # From the moment that the server's own program begins to load.
    program = sandbox.programs / "bursar-server"
    while not program.samefile(f"/proc/{server.process.pid}/exe"):
        pass
    while "is serving" not in server.log():
        assert server.process.poll() is None
        server.process.send_signal(signal.SIGHUP)
        time.sleep(0.001)
