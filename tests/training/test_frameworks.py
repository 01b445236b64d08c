"""Ordinary jobs of real frameworks resume past step 0 after a preemption on the local engine."""

from harness import free_port, wait_until
from harness.frameworks import copy_training_jobs, first_steps, frameworks

SLOW = 300  # Several copies of PyTorch take their time to load.
SCRIPTS = {"torchrun": [], "torchrun_tee": [], "lightning": [], "plain": [], "slow_save": ["--grace", "1m"]}


def environment():
    return {"PATH": f"{frameworks()}:/usr/bin:/bin", "OMP_NUM_THREADS": "1", "PORT": str(free_port())}


def preempt_all(server, outputs):
    wait_until(lambda: all("reached step" in output() for output in outputs.values()), "all to train", SLOW)
    server.bursar("run", "--nodes", 2, "--gpus", 8, "--", "true", timeout=SLOW)
    wait_until(lambda: all(len(first_steps(output())) == 2 for output in outputs.values()), "all to resume", SLOW)
    return {name: first_steps(output()) for name, output in outputs.items()}


def test_scripts_written_for_sbatch_keep_their_work(serve, ana):
    server = serve(nodes=2)
    copy_training_jobs(server.sandbox, ana)
    jobs = {
        name: server.submit("--free", *flags, f"{name}.sbatch", user=ana, env=environment())
        for name, flags in SCRIPTS.items()
    }
    steps = preempt_all(server, {name: lambda job=job: server.bursar("logs", job).out for name, job in jobs.items()})
    assert {name: (first, second > 0) for name, (first, second) in steps.items()} == dict.fromkeys(jobs, (0, True))
    for name, job in jobs.items():
        found = server.job(job)
        assert (len(found["runs"]), found["retries_used"]) == (2, 0), name
        assert not found["runs"][0]["saves"]["processes"]["killed"], name
    processes = server.job(jobs["torchrun_tee"])["runs"][0]["saves"]["processes"]
    assert [label.split()[1:] for label in processes["signalled"]] == [["ddp_train.py", "(2)"]]
    assert {"DataLoader worker (4)", "tee"} < set(processes["spared"])


def test_a_submitit_sweep_returns_every_result(serve, ana):
    server = serve(nodes=2, budgets=f"budget,share,members\nsweeps,0,{ana}\nfunded,1,root\n")  # It runs as free.
    sandbox, home = server.sandbox, server.sandbox.home(ana)
    copy_training_jobs(sandbox, ana)
    for name in ("sbatch", "srun", "sacct"):
        (home / name).symlink_to(sandbox.programs / "bursar")
    env = server.environment(environment() | {"PATH": f"{home}:{environment()['PATH']}"})
    sweep = sandbox.spawn(frameworks() / "python", "submitit_job.py", "gpu", 2, 12, user=ana, env=env)

    def output_of(task):
        return lambda: "".join(file.read_text() for file in home.glob(f"submitit/*_{task}_0_log.out"))

    preempt_all(server, {task: output_of(task) for task in range(2)})
    out, err = sweep.communicate(timeout=SLOW)
    assert sweep.returncode == 0, err
    began = [int(line.split()[-1]) for line in out.splitlines() if "finished" in line]
    assert len(began) == 2
    assert min(began) > 0
    assert [job["run_count"] for job in server.json("jobs", "--all") if job["array"]] == [2, 2]
