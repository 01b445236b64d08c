"""Scripts written for sbatch, on the local engine: their variables, srun and scontrol."""

import pytest

from harness import Sandbox, Server
from harness.users import unix_user


@pytest.fixture(scope="module")
def lab(programs):
    sandbox = Sandbox(programs)
    try:
        yield Server(sandbox, gpus=4, nodes=2).start()
    finally:
        sandbox.close()


def run(server, options, commands, shell="/bin/bash", **more):
    user = more.pop("user", None) or unix_user("ana")
    server.sandbox.write("job.sh", f"#!{shell}\n#SBATCH {options}\n{commands}\n", user)
    return server.bursar("run", "job.sh", user=user, **more)


def variables(output):
    return dict(line.split("=", 1) for line in output.splitlines() if line.startswith("SLURM"))


def test_the_script_runs_once_with_the_variables_of_sbatch(lab, ana):
    options = "-N 2 -n 5 -c 2 --gres=gpu:2 --mem=1G -p gpu -J train -t 10"
    output = run(lab, options, "echo once; env", env={"SLURM_JOB_ID": "99", "SLURM_STEP_ID": "3"}).out
    assert output.count("once\n") == 1
    found = variables(output)
    expected = {
        "JOB_NAME": "train",
        "JOB_USER": ana.name,
        "JOB_NODELIST": "node1,node2",
        "NNODES": "2",
        "JOB_NUM_NODES": "2",
        "NTASKS": "5",
        "NPROCS": "5",
        "TASKS_PER_NODE": "3,2",
        "CPUS_PER_TASK": "2",
        "CPUS_ON_NODE": "6",
        "JOB_CPUS_PER_NODE": "6(x2)",
        "GPUS_ON_NODE": "2",
        "JOB_GPUS": "0,1",
        "MEM_PER_NODE": "1024",
        "JOB_PARTITION": "gpu",
        "PROCID": "0",
        "SUBMIT_DIR": str(lab.sandbox.home(ana)),
        "STEP_ID": None,
        "RESTART_COUNT": None,
    }
    assert {name: found.get(f"SLURM_{name}") for name in expected} == expected
    assert int(found["SLURM_JOB_END_TIME"]) - int(found["SLURM_JOB_START_TIME"]) == 600


def test_an_array_says_how_large_it_is(lab, ana):
    lab.sandbox.write("array.sh", "#!/bin/sh\n#SBATCH -a 2-8:3\nenv\n", ana)
    job = lab.submit("array.sh", user=ana)
    lab.bursar("wait", job)
    found = variables(lab.bursar("logs", job).out)
    assert [found[f"SLURM_ARRAY_TASK_{name}"] for name in ("ID", "COUNT", "MIN", "MAX", "STEP")] == list("23283")


TASK = "sh -c 'echo $SLURM_PROCID/$SLURM_NTASKS $SLURMD_NODENAME:$SLURM_LOCALID $CUDA_VISIBLE_DEVICES'"


@pytest.mark.parametrize(
    ("options", "step", "tasks"),
    [
        ("--gres=gpu:2", "", ["0/1 node1:0 0,1"]),
        ("-N 2 --gres=gpu:2", "", ["0/2 node1:0 0,1", "1/2 node2:0 0,1"]),
        ("--gpus=8", "", ["0/2 node1:0 0,1,2,3", "1/2 node2:0 0,1,2,3"]),
        ("--ntasks-per-node=2 --gres=gpu:2", "-u --cpu-bind=none", ["0/2 node1:0 0,1", "1/2 node1:1 0,1"]),
        ("-n 2 --gpus-per-task=2", "", ["0/2 node1:0 0,1", "1/2 node1:1 2,3"]),
        ("-N 2 --ntasks-per-node=2 --gres=gpu:1", "-N1 -n1 -w node2", ["0/1 node2:0 0"]),
        ("-N 2 --ntasks-per-node=4 --gres=gpu:1", "--ntasks-per-node=1", ["0/2 node1:0 0", "1/2 node2:0 0"]),
        ("-N 2 --gres=gpu:1", "-n 3 -m cyclic", ["0/3 node1:0 0", "1/3 node2:0 0", "2/3 node1:1 0"]),
        ("--gres=gpu:2", "--gres=none --jobid $SLURM_JOB_ID", ["0/1 node1:0"]),
    ],
)
def test_srun_starts_its_tasks_on_the_jobs_nodes(lab, options, step, tasks):
    assert sorted(run(lab, options, f"srun {step} {TASK}").out.splitlines()) == tasks


def test_steps_side_by_side_get_gpus_of_their_own_and_wait_their_turn(lab):
    task = "mkdir held$CUDA_VISIBLE_DEVICES && sleep 0.5 && rmdir held$CUDA_VISIBLE_DEVICES && echo $SLURM_STEP_ID"
    commands = f"for i in 1 2 3 4 5; do srun -n1 --gres=gpu:1 --exclusive sh -c '{task}' & done; wait"
    assert sorted(run(lab, "--gres=gpu:2", commands).out.split()) == list("01234")


def test_exclusive_steps_run_as_many_at_once_as_the_job_has_tasks(lab):
    task = "touch step$SLURM_STEP_ID; sleep 0.3; echo step* | wc -w; rm step$SLURM_STEP_ID"
    commands = f"for i in 1 2 3 4 5 6; do srun --exclusive -n1 sh -c '{task}' & done; wait"
    at_once = [int(count) for count in run(lab, "-n 2", commands).out.split()]
    assert (len(at_once), max(at_once) <= 2) == (6, True)


def test_srun_labels_redirects_and_feeds_its_tasks(lab, ana):
    commands = "srun -l sh <<'END' | sort\necho task $SLURM_PROCID\nEND\nsrun -o %x-%2t.out printenv SLURM_PROCID"
    assert run(lab, "-n 2 -J fed", commands).out == "0: task 0\n1: task 1\n"
    assert (lab.sandbox.home(ana) / "fed-01.out").read_text() == "1\n"


def test_srun_fails_as_its_worst_task_does(lab):
    result = run(lab, "-n 3", "srun sh -c 'exit $((SLURM_PROCID * 2))'", check=False)
    assert result.code == 4
    assert "srun: error: node1: task 1: Exited with exit code 2" in result.out
    assert run(lab, "-n 2", "srun -K sh -c '[ $SLURM_PROCID = 1 ] && exit 3; sleep 600'", check=False).code == 3


def test_the_jobs_hostnames_can_be_reached_whoever_runs_the_server(lab, ben):
    commands = "for node in $(scontrol show hostnames $SLURM_JOB_NODELIST); do getent ahostsv4 $node | head -c 4; done"
    assert run(lab, "-N 2", commands).out == "127.127."
    own = Server(lab.sandbox, nodes=2, user=ben).start()
    assert run(own, "-N 2", commands, user=ben).out == "127.127."
    assert run(lab, "-N 1", "scontrol show hostname 'a[08-09],b'").out == "a08\na09\nb\n"


def test_srun_is_found_by_a_script_that_sets_its_own_path_or_has_no_options(lab, ana):
    assert run(lab, "-n 2", "PATH=/nowhere; srun /bin/echo task; echo $?").out == "task\ntask\n0\n"
    login = run(lab, "-n 1", "command -v scontrol", shell="/bin/bash -l").out
    assert login == f"{lab.state}/slurm-commands/scontrol\n"
    lab.sandbox.write("bare.sh", "#!/bin/sh\nsrun echo task\n", ana)
    assert lab.bursar("run", "--nodes", 2, "bare.sh", user=ana).out == "task\ntask\n"
    assert lab.bursar("run", "--nodes", 2, "--", "sh", "bare.sh", user=ana).out == "task\ntask\n"


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("squeue --me", "not for squeue"),
        ("sbatch job.sh", "not for sbatch"),
        ("scontrol show job 1", "not for `scontrol show job 1`"),
        ("scontrol requeue 123456", "only itself"),
        ("srun --container-image=pytorch true", "no option '--container-image'"),
        ("srun --mpi=pmix true", "--mpi: 'pmix' cannot be kept"),
        ("srun -N 2 true", "asks for 2 nodes"),
        ("srun --gres=gpu:2 true", "needs 2 GPUs"),
        ("srun -w elsewhere true", "not one of this job's"),
        ("srun -n 1 true : -n 1 false", "heterogeneous"),
        ("srun no-such-program", "cannot run no-such-program"),
    ],
)
def test_anything_else_is_refused_by_name(lab, command, told):
    result = run(lab, "--gres=gpu:1", command, check=False)
    assert result.code != 0
    assert told in result.out


def test_the_client_answers_to_the_name_sbatch(lab, ana):
    sbatch = lab.sandbox.home(ana) / "sbatch"
    sbatch.symlink_to(lab.sandbox.programs / "bursar")
    said = lab.sandbox.run(sbatch, "-n", 2, "--wrap", "echo $SLURM_NTASKS", user=ana, env=lab.environment()).out
    job = int(said.removeprefix("Submitted batch job "))
    assert lab.wait_for(job, "completed")["gpus"] == 0
    assert (lab.sandbox.home(ana) / f"slurm-{job}.out").read_text() == "2\n"


@pytest.mark.parametrize("command", ["echo result", "echo result; sleep 600"])
def test_output_that_cannot_be_written_fails_the_job(lab, ana, ben, command):
    job = lab.submit("--output", "/dev/full", sh=command, user=ana)
    assert lab.wait_for(job, "failed")["exit_code"] == 1
    assert "its output could not be written: No space left on device" in lab.bursar("show", job, user=ben).out
