"""bursar's own commands, on Slurm."""

from slurm_jobs import id_of, own_lines, started_run


def test_a_job_from_bursar_submit_runs_as_its_owner_and_resumes(slurm, server, ana, ben):
    script = """trap 'echo saved >"$BURSAR_CHECKPOINT_DIR/state"; exit 0' TERM
echo "run $BURSAR_RUN of job $BURSAR_JOB_ID as $(id -un) in $PWD with $GREETING and $1"
cat "$BURSAR_CHECKPOINT_DIR/state" 2>/dev/null && exit 7
sleep 600 & wait"""
    path = slurm.sandbox.write("train.sh", script, ana)
    job = server.submit("--free", "--gpus", 4, path, "$(id) 'x", user=ana, env={"GREETING": "a b"})
    line = f"of job {job} as {ana} in {slurm.sandbox.home(ana)} with a b and $(id) 'x"
    server.wait_for_log(job, f"run 1 {line}")
    assert slurm.field(server.job(job)["handle"], "UserName") == ana.name
    server.mistake("logs", job, user=ben)
    assert "keeps one size for all its runs" in server.mistake("submit", "--nodes", "1-2", "--", "true", user=ben)

    ranks = 'echo "$NODE_RANK/$NNODES $MASTER_ADDR $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES"'
    gang = server.bursar("run", "--nodes", 2, "--gpus", 3, "--", "sh", "-c", ranks, user=ben)
    assert sorted(gang.out.splitlines()) == ["0/2 n1 n1 0,1,2", "1/2 n1 n2 0,1,2"]

    assert server.bursar("wait", job, user=ana, check=False).code == 7
    assert own_lines(server.bursar("logs", job, user=ana).out) == [f"run 1 {line}", f"run 2 {line}", "saved"]
    assert "Preempted for job 2" in server.bursar("why", job, user=ana).out


def test_a_log_is_read_with_its_owners_rights(slurm, server, ana):
    secret = slurm.sandbox.write("secret", "for root alone", mode=0o600)
    handle = slurm.sbatch(ana, "--gpus=1", "--output=out-%j", script=f"ln -sf {secret} out-$SLURM_JOB_ID")
    job = server.wait_for(id_of(server, handle), "completed")
    assert "Permission denied" in server.mistake("logs", job["id"], user=ana)


def test_munge_identifies_people_on_a_login_node(slurm, serve_slurm, ana, ben):
    server = serve_slurm(listen=True)
    login_node = slurm.rig.env | {"BURSAR_SERVER": server.url}

    job = server.submit(sh="id -un; exec sleep 600", user=ana, env=login_node)
    started_run(server, job)
    assert server.wait_for_log(job, "\n") == server.bursar("logs", job, user=ana, env=login_node).out == f"{ana}\n"
    server.mistake("cancel", job, user=ben, env=login_node)
    server.bursar("cancel", job, user=ana, env=login_node)
    server.wait_for(job, "cancelled")

    def status_with(payload):
        socket = slurm.rig.folder / "run" / "munge.sock"
        credential = slurm.run("munge", f"--socket={socket}", f"--string={payload}", user=ana).out.strip()
        headers = {"Authorization": f"Munge {credential}"}
        return [server.tcp("GET", "/v1/jobs", headers=headers).status for _ in range(2)]

    assert status_with("bursar GET /v1/jobs") == [200, 401], "a credential serves once"
    assert status_with("bursar GET /v1/nodes") == [401, 401], "and only for its own request"
    assert server.tcp("GET", "/v1/jobs").status == 401


def test_a_script_for_sbatch_keeps_its_bytes_and_its_tasks(slurm, server, ana):
    script = b"""#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --gpus-per-node=2 --cpus-per-task=2
cmp "$0" tasks.sbatch && echo once, with $SLURM_NTASKS tasks of $SLURM_CPUS_PER_TASK CPUs
srun bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME'
exit
caf\xe9 \r"""
    job = server.submit(slurm.sandbox.write("tasks.sbatch", script, ana), user=ana)
    server.wait_for(job, "completed")
    lines = sorted(server.bursar("logs", job, user=ana).out.splitlines())
    assert lines == ["0 n1", "1 n1", "2 n2", "3 n2", "once, with 4 tasks of 2 CPUs"]
