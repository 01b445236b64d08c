"""What could be meant in two ways is refused, and what has one meaning gets it."""

import pytest
from harness import wait_until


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
