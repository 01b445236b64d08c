"""Ordinary training jobs keep their work through a preemption, however Slurm tracks their processes."""

import pytest

from harness import free_port, wait_until
from harness.frameworks import copy_training_jobs, first_steps, frameworks
from slurm_cluster import Rig, needs_freezer
from slurm_jobs import id_of

PATIENCE = 300  # Seven processes import PyTorch at once.
GPUS = 12
TERMS = "bursar:min-runtime=1s"


@pytest.fixture(scope="module", params=["linuxproc", "cgroup"])
def tracking(request):
    return request.param


@pytest.fixture(scope="module")
def rig(slurm_is_installed, tracking):
    if tracking == "cgroup":
        needs_freezer()
    # A node has room for all the jobs, so they resume in whatever order they return.
    made = Rig("KillWait=5\n", gpus=GPUS, cgroups=tracking == "cgroup")
    yield made
    made.close()


def test_every_job_resumes_past_step_0(slurm, server, ana, ben, tracking):
    copy_training_jobs(slurm.sandbox, ana)
    home = slurm.sandbox.home(ana)
    outputs = {}

    def options():
        variables = {"PATH": f"{frameworks()}:/usr/bin:/bin", "PORT": str(free_port()), "OMP_NUM_THREADS": "1"}
        return {"user": ana, "env": variables}

    def submit(script, output, terms=TERMS):
        handle = slurm.run("sbatch", "--parsable", f"--comment={terms}", script, **options()).out.strip()
        outputs[handle] = f"{output}-{handle}.out"
        return handle

    submit("torchrun.sbatch", "torchrun")
    piped = submit("torchrun_tee.sbatch", "tee")
    answering = [submit("lightning.sbatch", "lightning")]
    submit("plain.sbatch", "plain")
    if tracking == "cgroup":  # Once is enough for its 45 seconds.
        submit("slow_save.sbatch", "slow", f"{TERMS},grace=2m")
    sweep = slurm.spawn(frameworks() / "python", "submitit_job.py", "gpu", 2, 2000, TERMS, **options())
    for task in sweep.stdout.readline().split():
        outputs[task] = f"submitit/{task}_0_log.out"
        answering.append(task)
    assert len(answering) == 3

    def output(handle):
        path = home / outputs[handle]
        return path.read_text() if path.exists() else ""

    try:
        wait_until(lambda: all("reached step" in output(each) for each in outputs), "all to train", PATIENCE)
        urgent = slurm.sbatch(ben, "--nodes=2", f"--gpus-per-node={GPUS}", script="true")
        server.wait_for(id_of(server, urgent), "completed", timeout=PATIENCE)
        wait_until(lambda: all(first_steps(output(each))[1:] for each in outputs), "all to resume", PATIENCE)
    finally:
        for handle, name in outputs.items():
            print(f"--- {name} ---\n{output(handle)}")

    for handle, name in outputs.items():
        first, second = first_steps(output(handle))
        assert first == 0 < second, name
        assert "finished" not in output(handle), name
        job = server.job(id_of(server, handle))
        assert [run["ending"] for run in job["runs"]] == ["stopped", None], name
        assert job["runs"][0]["stop"]["for_job"] == id_of(server, urgent), name
        assert (slurm.field(handle, "RestartCnt"), slurm.field(handle, "Reason")) == ("1", "None"), name
    assert "saved step" in (home / f"tee-{piped}.log").read_text()
    assert [server.job(id_of(server, handle))["grace_seconds"] for handle in answering] == [90] * 3
    assert len(server.json("jobs", "--all")) == len(outputs) + 1
