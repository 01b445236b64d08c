"""How long logs and environments are kept, what a tail reads, and a disk that logs would fill."""

import subprocess

import pytest

from harness import Server, cannot_run, wait_until

BRIEF = "local: {log_retention: 1s}"


def test_a_live_job_keeps_its_log_and_environment_however_long_it_waits(serve, ana):
    server = serve(config=BRIEF)
    script = "echo run $BURSAR_RUN $KEY; [ $BURSAR_RUN = 2 ] || exec sleep 600"
    waiting = server.submit("--free", sh=script, user=ana, env={"KEY": "kept"})
    server.wait_for_log(waiting, "run 1")
    holder = server.submit("--gpus", 8, sh="sleep 600")
    ended = server.submit("--gpus", 0, sh="echo brief", user=ana, env={"KEY": "kept"})
    server.wait_for(ended, "completed")
    wait_until(lambda: server.json("show", ended, user=ana)["environment"] == {}, "the ended job to expire")
    assert server.bursar("logs", ended).out == ""
    follower = server.spawn("logs", "-f", waiting)
    server.bursar("cancel", holder)
    assert follower.communicate()[0] == "run 1 kept\nrun 2 kept\n"


def test_an_environment_leaves_the_store_and_new_backups_with_the_log_but_a_checkpoint_stays(serve, ana):
    server = serve(config=BRIEF)
    env = {"CLOUD_KEY": "made-up-key"}
    array = server.submit("--array", "0-2", sh="touch $BURSAR_CHECKPOINT_DIR/weights", user=ana, env=env)
    server.bursar("wait", array, server.submit(sh="true", user=ana, env=env))
    wait_until(lambda: not any(server.json("show", job, user=ana)["environment"].get("CLOUD_KEY") for job in (1, 4)))
    assert list((server.state / "logs" / str(ana.uid)).iterdir()) == []
    assert len(list((server.state / "checkpoints" / str(ana.uid)).iterdir())) == 3, "the fourth saved nothing"
    server.bursar("verify")
    server.bursar("backup", "backup.db")
    assert b"made-up-key" not in (server.sandbox.home() / "backup.db").read_bytes()
    assert server.bursar("run", "--", "printenv", "CLOUD_KEY", user=ana, env=env).out == "made-up-key\n"


def bytes_read(server):
    with open(f"/proc/{server.process.pid}/io") as counters:
        return int(counters.readline().split()[1])


def test_a_tail_reads_only_the_tail(server):
    job = server.submit(sh="head -c 50000000 /dev/zero; echo last")
    server.wait_for(job, "completed")
    before = bytes_read(server)
    reply = server.api("GET", f"/v1/jobs/{job}/logs?tail=5")
    assert (reply.body, reply.headers["Bursar-Log-Offset"]) == (b"last\n", "50000000")
    assert bytes_read(server) - before < 1_000_000


@pytest.fixture
def small_disk(sandbox):
    server = Server(sandbox)
    server.state.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=755", "none", server.state]
    if subprocess.run(mount, check=False).returncode != 0:
        cannot_run("a small disk needs root")
    yield server.start()
    subprocess.run(["umount", "--lazy", server.state], check=True)


def test_logs_leave_room_for_the_store(small_disk):
    for _ in range(3):
        job = small_disk.submit(sh="head -c 40000000 /dev/zero; echo last")
        small_disk.wait_for(job, "completed")
    log = small_disk.bursar("logs", job).out
    assert "the disk of the logs is nearly full" in log
    assert log.endswith("last\n")
