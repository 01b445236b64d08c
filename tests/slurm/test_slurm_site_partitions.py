"""Several GPU partitions under one server, beside a site's own plugin, reservations and CPU partition."""

import pytest

from harness import wait_until
from slurm_jobs import RESUMABLE, cluster_status, id_of, own_lines, started_run
from slurm_site import CONFIG, SERVER

A100, H100, BOTH = "--partition=a100", "--partition=h100", "--partition=a100,h100"

# The GPUs, CPUs and MiB on each node.
SHAPES = {
    f"{A100} --gpus=2": (2, 4, 4096),
    f"{A100} --gpus=1 --mem=5G": (1, 2, 5120),
    f"{A100} --gpus=1 --cpus-per-gpu=3 --mem-per-cpu=100": (1, 3, 300),
    f"{H100} --gpus=2": (2, 1, 6000),
    f"{H100} --gpus=2 --mem=5G": (2, 1, 5120),
    f"{H100} --gres=gpu:4 --cpus-per-task=14 --mem=0": (4, 14, 28672),
}


@pytest.fixture
def rig(site):
    return site


@pytest.fixture
def server(serve_slurm):
    return serve_slurm(**SERVER)


@pytest.fixture
def reserve(slurm):
    def change(verb, *settings):
        slurm.run("scontrol", verb, "ReservationName=class", *settings)

    yield change
    slurm.clear()
    slurm.run("scontrol", "delete", "ReservationName=class", check=False)


def refusal(slurm, user, *argv):
    result = slurm.run(*argv, user=user, check=False)
    assert result.code != 0, argv
    return result.err


def test_the_sites_plugin_and_its_cpu_partition_go_on_as_before(slurm, server, ana):
    assert "not at this site" in refusal(slurm, ana, "sbatch", A100, "--job-name=miner", "--wrap=true")
    assert "only bursar" in refusal(slurm, ana, "sbatch", "--partition=h100-run", "--wrap=true")
    assert "alone" in refusal(slurm, ana, "sbatch", "--partition=h100,cpu", "--wrap=true")
    refusal(slurm, ana, "scontrol", "update", f"JobId={slurm.sbatch(ana, '--hold')}", "Partition=a100")

    on_cpus = slurm.sbatch(ana, script="true")
    routed = slurm.sbatch(ana, "--job-name=routed", "--gpus=1", "--time=300", "--time-min=7", script="true")
    job = server.wait_for(id_of(server, routed), "completed")
    assert (job["time_limit_seconds"], job["min_runtime_seconds"]) == (240 * 60, 7 * 60)
    slurm.wait_for(on_cpus, "COMPLETED")
    assert [each["handle"] for each in server.json("jobs", "--all")] == [routed]


def test_a_job_runs_in_its_own_partition_or_in_any_that_it_names(slurm, server, ana, ben):
    assert cluster_status(server)["gpus"]["capacity"] == 16
    whole = ("--nodes=2", "--gpus-per-node=4")
    either = slurm.sbatch(ana, BOTH, *whole, "--comment=bursar:free", script=RESUMABLE)
    slurm.wait_for_output(ana, either, "run 0")
    first = slurm.field(either, "Partition")
    urgent = slurm.sbatch(ben, f"--partition={first.removesuffix('-run')}", *whole)
    slurm.wait_for_output(ana, either, "run 1")
    assert {slurm.field(either, "Partition"), slurm.field(urgent, "Partition")} == {"a100-run", "h100-run"}

    slurm.run("scancel", either, urgent)
    for gpu_type in ("a100", "h100"):
        job = server.submit("--gpu-type", gpu_type, sh="echo $SLURM_JOB_PARTITION", user=ben)
        assert server.wait_for_log(job, "\n") == f"{gpu_type}-run\n"


def test_defaults_and_what_a_node_keeps_for_itself_are_counted_as_slurm_counts_them(slurm, server, ana):
    handles = {options: slurm.sbatch(ana, *options.split(), script="true") for options in SHAPES}
    jobs = {options: server.wait_for(id_of(server, handle), "completed") for options, handle in handles.items()}
    assert {options: (job["gpus"], job["cpus"], job["memory_mib"]) for options, job in jobs.items()} == SHAPES
    assert {job["run_count"] for job in jobs.values()} == {1}
    for options, (_, cpus, _) in SHAPES.items():
        assert slurm.field(handles[options], "tres-alloc").startswith(f"cpu={cpus},")


def test_a_move_keeps_a_jobs_other_gres_and_its_own_layout(slurm, server, ana):
    scratch = slurm.sbatch(ana, A100, "--nodes=2", "--gpus=4", "--gres=scratch:60")
    slurm.wait_for(scratch, "RUNNING")
    assert "scratch:60" in slurm.run("sinfo", "-h", "-n", "n2", "-O", "GresUsed:").out

    layout = ("--distribution=arbitrary", "--nodelist=n3,n4,n4", "--ntasks=3", "--gpus-per-node=1")
    arbitrary = slurm.sbatch(ana, H100, *layout, script="echo $SLURM_JOB_NODELIST")
    assert server.wait_for(id_of(server, arbitrary), "completed")["runs"][0]["nodes"] == ["n3", "n4"]


def test_a_reservation_is_emptied_in_time_and_then_runs_only_its_owners_jobs(slurm, server, reserve, ana, ben):
    reserve("create", "StartTime=now+2hours", "Duration=60", "Nodes=n[3-4]", f"Users={ben}", "Flags=IGNORE_JOBS")
    saving = f"trap 'echo saved; exit 0' TERM\n{RESUMABLE}"
    endless = slurm.sbatch(ana, H100, "--gpus=4", "--comment=bursar:free,signal=B:TERM", script=saving)
    too_long = slurm.sbatch(ana, H100, "--gpus=1", "--comment=bursar:min-runtime=3h", script="true")
    owners = slurm.sbatch(ben, H100, "--gpus=4", "--reservation=class", script=RESUMABLE)
    slurm.wait_for_output(ana, endless, "run 0")
    wait_until(lambda: slurm.field(endless, "TimeLimit") == "UNLIMITED", "it to have its own time limit again")
    slurm.wait_for_comment(owners, "its reservation class begins at")

    reserve("update", "StartTime=now+100")
    slurm.wait_for_output(ana, endless, "saved")
    server.wait_for(id_of(server, endless), "queued")
    assert server.job(id_of(server, endless))["runs"][0]["stop"]["cause"] == "drain"

    reserve("update", "StartTime=now")
    slurm.wait_for_output(ben, owners, "run 0")
    slurm.wait_for_comment(endless, "nodes that it needs are in reservation class")
    elsewhere = slurm.sbatch(ana, BOTH, "--gpus=4", script="true")
    assert server.wait_for(id_of(server, elsewhere), "completed")["runs"][0]["nodes"] in (["n1"], ["n2"])
    assert server.job(id_of(server, too_long))["runs"] == []

    slurm.sandbox.write("done", "", ben)
    assert server.wait_for(id_of(server, owners), "completed")["budget"] == "vision"
    wait_until(lambda: cluster_status(server)["gpus"]["out_of_service"] == 8, "the unused reservation to count as out")
    reserve("delete")
    assert own_lines(slurm.wait_for_output(ana, endless, "run 1")) == ["run 0", "saved", "run 1"]
    assert server.wait_for(id_of(server, too_long), "completed")["run_count"] == 1


def test_a_reservation_is_no_way_into_the_run_partition(slurm, reserve, ben):
    reserve("create", "StartTime=now", "Duration=60", "Nodes=n3", f"Users={ben}", "PartitionName=h100-run")
    assert slurm.field(slurm.sbatch(ben, "--reservation=class", "--gpus=1"), "Partition") == "h100"


def test_a_time_limit_that_is_changed_on_either_side_holds_on_both(slurm, server, ana, ben):
    job = server.submit("--time-limit", "15s", "--gpu-type", "a100", sh="sleep 600", user=ben)
    started_run(server, job)
    handle = server.job(job)["handle"]
    slurm.run("scontrol", "update", f"JobId={handle}", "TimeLimit=90")
    wait_until(lambda: server.job(job)["time_limit_seconds"] == 90 * 60, "bursar to have the new limit")

    server.kill()
    slurm.run("scontrol", "update", f"JobId={handle}", "TimeLimit=120")
    server.start()
    wait_until(lambda: server.job(job)["time_limit_seconds"] == 120 * 60, "the next server to have it")

    own = slurm.sbatch(ana, A100, "--gpus=1", "--time=10")
    started_run(server, id_of(server, own))
    server.bursar("update", job, "--time-limit", "3h")
    server.bursar("update", id_of(server, own), "--time-limit", "5d")
    wait_until(lambda: slurm.field(handle, "TimeLimit") == "3:01:00", "Slurm to have it, with room for the grace")
    wait_until(lambda: server.job(id_of(server, own))["time_limit_seconds"] == 3 * 86400, "it to be cut to MaxTime")
    wait_until(lambda: slurm.field(own, "TimeLimit") == "3-00:00:00", "Slurm to have that")
    wait_until(lambda: server.job(job)["runtime_seconds"] > 16, "it to outlast its first limit")
    assert (server.job(job)["state"], server.job(job)["time_limit_seconds"]) == ("running", 3 * 3600)


def test_a_rate_whose_type_no_node_has_is_reported(serve_slurm):
    server = serve_slurm(config=CONFIG + "policy: {rates: {A100: 1, h10: 2}}")
    [warning] = server.json("status")["warnings"]
    assert "no node has GPUs of type 'h10'" in warning
    assert "did you mean 'h100'" in warning


def test_doctor_passes_the_site_and_hand_back_opens_both_partitions(slurm, ana):
    findings = slurm.run("bursar", "doctor", "--partition=a100,h100", "--json", user=ana).json()
    assert [each["verdict"] for each in findings if each["check"] == "job_submit.lua"] == ["ok", "ok"]
    assert "there are GPUs in h100" in slurm.run("bursar", "doctor", "--partition=a100").out

    jobs = [slurm.sbatch(ana, partition, "--gpus=1", script="true") for partition in (A100, H100)]
    try:
        assert "partitions a100, h100" in slurm.run("bursar", "hand-back", "--partition=a100,h100").out
        for handle in jobs:
            slurm.wait_for(handle, "COMPLETED")
    finally:
        for name in ("a100", "h100"):
            slurm.run("scontrol", "update", f"PartitionName={name}", "State=DOWN")
