"""Jobs with --image, and submitit's through bursar's plugin, on a real Slurm."""

import pytest

from harness import wait_until
from harness.containers import STANDARD_LIBRARY, TRAINER, install_image
from harness.frameworks import copy_training_jobs, first_steps, frameworks, install_python_package

SLOW = 180


def take_every_gpu(server, user):
    server.bursar("run", "--nodes", 2, "--gpus", 4, "--", "true", user=user, timeout=SLOW)


@pytest.mark.parametrize("runtime", ["apptainer", "podman"])
def test_a_trainer_in_a_container_is_preempted_and_resumes(server, image_archive, ana, ben, runtime):
    image, env = install_image(server.sandbox, runtime, image_archive, ana)
    server.sandbox.write("train.py", TRAINER, ana)
    spend = ["--budget", "language/pretrain"]
    missing = server.submit(*spend, "--image", "gone.sif", sh="true", user=ana, env=env)
    flags = [*spend, "--free", "--image", image, "--mount", STANDARD_LIBRARY]
    job = server.submit(*flags, sh="python3 train.py | tee -a own.log", user=ana, env=env)

    def log():
        return server.bursar("logs", job).out

    failed = server.wait_for(missing, "failed")
    assert (failed["end_cause"], failed["run_count"], failed["runs"][0]["charged_gpu_seconds"]) == (
        "start_failed",
        1,
        0,
    )
    assert "its image is missing" in failed["note"]

    wait_until(lambda: "reached step" in log(), "it to train", SLOW)
    take_every_gpu(server, ben)
    wait_until(lambda: first_steps(log())[1:], "it to resume", SLOW)
    first, second = first_steps(log())
    assert first == 0 < second, log()
    assert "in the image" in log()
    server.sandbox.write("done", "", ana)
    assert server.wait_for(job, "completed")["run_count"] == 2


def test_a_sweep_through_the_plugin_is_preempted_and_returns_every_result(slurm, server, ana, ben):
    copy_training_jobs(server.sandbox, ana)
    env = server.environment({"PYTHONPATH": str(install_python_package(server.sandbox))})
    sweep = slurm.spawn(frameworks() / "python", "sweep.py", 3, "language/pretrain", "bursar", user=ana, env=env)
    home = server.sandbox.home(ana)
    wait_until(lambda: len(list(home.glob("counting-*"))) == 3, "the sweep to work", SLOW)
    take_every_gpu(server, ben)
    server.sandbox.write("done", "", ana)
    out, err = sweep.communicate(timeout=SLOW)
    assert out.splitlines() == [f"{index} resumed" for index in range(3)], err
