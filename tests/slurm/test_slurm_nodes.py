"""Drains, dead nodes, and GPUs that others hold."""

import pytest

from harness import wait_until
from slurm_jobs import RESUMABLE, cluster_status, id_of, seconds_between, started_run


@pytest.fixture(autouse=True)
def nodes_back_in_service(slurm):
    yield
    for node in ("n1", "n2"):
        slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME", check=False)


def wait_for_gpus(server, kind, count):
    wait_until(lambda: cluster_status(server)["gpus"][kind] == count, f"{count} GPUs to be {kind}")


def test_a_drain_in_bursar_shows_in_slurm_and_empties_the_node_as_protections_end(slurm, server, ana):
    handle = slurm.sbatch(ana, "--gpus=4", "--comment=bursar:min-runtime=3s", script=RESUMABLE)
    job = id_of(server, handle)
    [node] = started_run(server, job)["nodes"]
    server.bursar("drain", node, "--reason", "fan | 3 is loud")
    wait_until(lambda: "fan | 3 is loud" in slurm.node(node, "Reason"), "the drain to reach Slurm")

    assert started_run(server, job, 2)["nodes"] != [node]
    first = server.job(job)["runs"][0]
    assert first["stop"]["cause"] == "drain"
    assert seconds_between(first["started_at"], first["stop"]["at"]) >= 3
    assert slurm.node(node, "StateLong") == "drained"

    server.bursar("undrain", node)
    wait_until(lambda: slurm.node(node, "StateLong") == "idle", "the node to return in Slurm")
    wait_for_gpus(server, "out_of_service", 0)


def test_a_drain_in_slurm_holds_in_bursar_until_it_is_lifted_on_either_side(slurm, server, ana):
    slurm.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new firmware")
    wait_for_gpus(server, "out_of_service", 4)
    assert "new firmware" in server.bursar("nodes").out
    handle = slurm.sbatch(ana, "--nodes=2", "--gpus-per-node=1", script="true")
    slurm.wait_for_comment(handle, "too few of the nodes")
    assert slurm.node("n1", "Reason") == "new firmware"

    slurm.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    server.wait_for(id_of(server, handle), "completed")

    slurm.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=forgotten")
    wait_for_gpus(server, "out_of_service", 4)
    server.bursar("undrain", "n2")
    wait_until(lambda: slurm.node("n2", "StateLong") == "idle", "the node to return in Slurm")


def test_a_job_on_a_node_that_dies_runs_again_elsewhere(slurm, server, ana):
    handle = slurm.sbatch(ana, "--gpus=1", script=RESUMABLE)
    job = id_of(server, handle)
    [node] = started_run(server, job)["nodes"]
    slurm.wait_for_output(ana, handle, "run 0")
    slurm.rig.signal(node, "STOP")
    try:
        slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=power cut")
        assert started_run(server, job, 2)["nodes"] != [node]
    finally:
        slurm.rig.signal(node, "CONT")
    assert server.job(job)["runs"][0]["stop"]["cause"] == "node_failed"
    slurm.wait_for_output(ana, handle, "run 1")


def test_gpus_held_outside_the_partition_count_as_taken(slurm, server, ana, ben):
    outsider = slurm.sbatch(ben, "--partition=other", "--nodelist=n1", "--gpus=3")
    wait_for_gpus(server, "held_by_others", 3)
    beside = slurm.sbatch(ana, "--gpus=2")
    assert started_run(server, id_of(server, beside))["nodes"] == ["n2"]
    blocked = slurm.sbatch(ana, "--gpus=3", script="true")
    slurm.wait_for_comment(blocked, "[bursar: ")
    assert (slurm.field(blocked, "Partition"), server.job(id_of(server, blocked))["runs"]) == ("gpu", [])

    slurm.run("scancel", outsider, user=ben)
    assert server.wait_for(id_of(server, blocked), "completed")["runs"][0]["nodes"] == ["n1"]
    assert outsider not in {job["handle"] for job in server.json("jobs", "--all")}
