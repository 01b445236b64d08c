"""What the local engine promises, seen through a real server."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import cannot_run, is_alive, run_page, wait_until

# Each of eight ranks leaves only once all eight have been signalled, and then takes its time.
SLOW_RANKS = """
rank() {
  trap "touch told$1; until [ \\$(ls told? | wc -l) = 8 ]; do sleep 0.1; done; sleep 1; touch saved$1; exit" TERM
  echo $BASHPID >pid$1.new; mv pid$1.new pid$1
  sleep 600 & wait
}
for number in 1 2 3 4 5 6 7 8; do rank $number & done
wait
"""


def start_ranks(server, grace):
    job = server.submit("--free", "--gpus", 8, "--grace", grace, "--", "bash", "-c", SLOW_RANKS)
    wait_until(lambda: len(list(server.sandbox.home().glob("pid?"))) == 8, "the ranks to start")
    return job


@pytest.fixture
def freezer(sandbox):
    """A process frozen by version 1 of cgroups does not die of SIGKILL, like one that hangs in a driver."""
    group = Path("/sys/fs/cgroup/freezer") / sandbox.folder.name
    if not os.access(group.parent / "cgroup.procs", os.W_OK):
        cannot_run("it needs root, and the freezer of version 1 of cgroups")
    group.mkdir()
    yield group
    (group / "freezer.state").write_text("THAWED")
    for pid in (group / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (group.parent / "cgroup.procs").write_text(pid)
    group.rmdir()


def test_all_ranks_are_signalled_together_and_none_is_killed_early(server):
    start_ranks(server, "60s")
    assert server.bursar("run", "--gpus", 8, "--", "sh", "-c", "ls saved? | wc -l").out == "8\n"


def test_a_rank_that_will_not_die_keeps_its_gpus_and_the_waiting_job_goes_elsewhere(serve, freezer):
    server = serve(nodes=2, config="local: {kill_timeout: 1s}")
    stuck = start_ranks(server, "1s")
    costlier = server.submit("--free", "--gpus", 8, "--grace", "60s", sh="sleep 600")
    server.wait_for(costlier, "running")
    (freezer / "cgroup.procs").write_text((server.sandbox.home() / "pid3").read_text())
    (freezer / "freezer.state").write_text("FROZEN")
    wait_until(lambda: (freezer / "freezer.state").read_text() == "FROZEN\n", "the rank to freeze")

    waiting = server.submit("--gpus", 8, sh="sleep 600")
    assert server.wait_for(waiting, "running")["run"]["nodes"] == ["node2"]
    flagged = server.json("nodes")[0]
    assert (flagged["drain"]["source"], flagged["jobs"], flagged["idle_gpus"]) == ("stuck_run", [stuck], 0)
    assert f"job {stuck} outlived its kill" in server.bursar("status").out

    server.restart()
    wait_until(lambda: server.json("nodes")[0]["drain"], "the next server to flag it too")
    (freezer / "freezer.state").write_text("THAWED")
    wait_until(lambda: server.json("nodes")[0]["state"] == "up", "the node to return")


def test_a_job_runs_as_its_owner_in_their_folder_and_environment_with_gpus_of_its_own(server, sandbox, ana, ben):
    server.wait_for(server.submit("--gpus", 3, sh="sleep 600", user=ben), "running")
    script = "echo $(id -u) $(id -G) $PWD $COLOUR $CUDA_VISIBLE_DEVICES $BURSAR_JOB_ID $BURSAR_RUN; "
    script += 'touch "$BURSAR_CHECKPOINT_DIR/model"; grep CapEff /proc/self/status'
    shown = server.bursar("run", "--gpus", 2, "--", "sh", "-c", script, user=ana, env={"COLOUR": "teal"}).out
    assert shown.split() == f"{ana.uid} {ana.gid} {sandbox.home(ana)} teal 3,4 2 1 CapEff: {'0' * 16}".split()


def test_gpus_are_free_only_when_a_descendant_that_left_the_session_is_gone(server):
    job = server.submit("--gpus", 8, "--grace", "1s", sh="setsid sh -c 'trap \"\" TERM; echo $$; sleep 600' & wait")
    escaped = int(server.wait_for_log(job, "\n"))
    successor = server.submit("--gpus", 8, sh=f"! kill -0 {escaped}")
    assert is_alive(escaped)
    server.bursar("cancel", job)
    server.bursar("wait", successor)


def test_a_job_that_ends_while_the_server_is_dead_is_found_with_its_code(server, sandbox):
    job = server.submit(sh="echo $$; until [ -e go ]; do sleep 0.05; done; exit 7")
    pid = int(server.wait_for_log(job, "\n"))
    server.kill()
    sandbox.write("go", "")
    wait_until(lambda: not is_alive(pid), "the job to end")
    server.start()
    assert server.bursar("wait", job, check=False).code == 7
    assert (len(server.job(job)["runs"]), server.bursar("logs", job).out) == (1, f"{pid}\n")


def test_a_server_that_is_not_root_serves_only_its_own_user_and_says_so(serve, ana, ben):
    server = serve(user=ana)
    assert "not root" in server.log()
    assert server.bursar("run", "--", "id", "-u", user=ana).out == f"{ana.uid}\n"
    assert "not root" in server.mistake("submit", "--", "true")
    assert server.bursar("submit", "--", "true", user=ben, check=False).code != 0
    assert len(server.json("jobs", "--all", user=ana)) == 1


def test_the_commands_of_the_manual_run(server):
    run_page("docs/local.md", server)
