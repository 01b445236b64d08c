"""Two servers on one PostgreSQL, and one Slurm."""

import signal
import time

import pytest

from harness import wait_until
from harness.postgres import Postgres
from slurm_jobs import RESUMABLE, id_of, started_run


@pytest.fixture
def database():
    with Postgres() as postgres:
        yield postgres.new_database()


def leads(server):
    return server.api("GET", "/healthz?leader").status == 200


def test_a_standby_takes_over_and_the_paused_leader_does_nothing_when_it_wakes(
    database, slurm, serve_slurm, serve, ana, ben
):
    leader = serve_slurm("--database", database)
    standby = serve("--engine", "slurm", "--database", database, env=slurm.rig.env)
    assert (leads(leader), leads(standby)) == (True, False)
    kept = slurm.sbatch(ana, "--gpus=4", script=RESUMABLE)
    free = slurm.sbatch(ana, "--gpus=4", "--comment=bursar:free", script=RESUMABLE)
    kept_run, _ = (started_run(leader, id_of(leader, handle)) for handle in (kept, free))
    slurm.wait_for_output(ana, free, "run 0")

    leader.process.send_signal(signal.SIGSTOP)
    paused = time.monotonic()
    urgent = slurm.sbatch(ben, "--gpus=4", script=RESUMABLE)
    wait_until(lambda: leads(standby), "the standby to lead")
    print(f"the standby led after {time.monotonic() - paused:.1f} s")
    started_run(standby, id_of(standby, urgent))

    leader.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not leads(leader), "the old leader to stand by")
    for user in (ana, ben):
        slurm.sandbox.write("done", "", user)
    jobs = [standby.wait_for(id_of(standby, handle), "completed") for handle in (kept, free, urgent)]
    assert [job["run_count"] for job in jobs] == [1, 2, 1]
    assert [slurm.field(handle, "RestartCnt") for handle in (kept, free, urgent)] == ["0", "1", "0"]
    assert jobs[0]["runs"][0]["protected_until"] == kept_run["protected_until"]

    standby.kill()
    last = slurm.sbatch(ben, "--gpus=1", script="true")
    wait_until(lambda: leads(leader), "the first server to lead again")
    leader.wait_for(id_of(leader, last), "completed")
    assert len(leader.json("jobs", "--all")) == 4
