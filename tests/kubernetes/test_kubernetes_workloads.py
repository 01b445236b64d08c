"""Every kind of workload is one gang: queued once, started, stopped and charged whole."""

import contextlib

import pytest

from harness import wait_until
from kube_cluster import ApiError
from kube_operators import CUSTOM, DEFINITIONS, KINDS, definition_name, install_definitions, manifest, playing


def running(lab):
    pods = lab.cluster.get(lab.pods_path())["items"]
    return [pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]]


@pytest.mark.parametrize("kind", [kind.name for kind in CUSTOM])
def test_it_is_queued_preempted_and_resumed_as_one_job(lab, kind):
    pool = lab.add_pool("a", "b")
    install_definitions(lab)
    server = lab.serve()
    lab.cleanup.enter_context(playing(lab, kind))
    thing = manifest(lab, kind, "train", notes={"min-runtime": "0"})
    KINDS[kind].set_suspended(thing, True)
    lab.apply(thing)
    job = lab.id_of("train-0" if kind == "LeaderWorkerSet" else "train")
    assert sorted(lab.started(job)["nodes"]) == ["a", "b"]
    pods = 2 if kind in ("PyTorchJob", "LeaderWorkerSet") else 3
    wait_until(lambda: len(running(lab)) == pods, "all of its pods")
    lab.apply(thing)

    other = lab.namespace()
    funded = lab.queue(lab.job("funded", gpus=1, nodeSelector=pool), other)
    lab.started(funded)
    wait_until(lambda: not running(lab), "all of its pods to stop")
    seen = server.wait_for(job, "queued")
    assert (seen["person"], seen["total_gpus"], seen["runs"][0]["stop"]["for_job"]) == ("ana", 16, funded)

    lab.finish("funded", space=other)
    lab.started(job, run=2)
    wait_until(lambda: len(running(lab)) == pods, "all of its pods")
    assert len(server.json("jobs", "--all")) == 2
    if kind == "RayCluster":  # It never completes.
        server.bursar("cancel", job)
        server.wait_for(job, "cancelled")
        assert lab.cluster.get(KINDS[kind].path(lab.space))["items"] == []
    elif kind != "LeaderWorkerSet":
        for pod in running(lab):
            with contextlib.suppress(ApiError):
                lab.stand_in.finish(pod)
        server.wait_for(job, "completed")


def test_a_kind_that_is_removed_or_installed_later_breaks_nothing_and_unequal_roles_share_nodes(lab):
    pool = lab.add_pool("a", "b")
    install_definitions(lab)
    server = lab.serve()
    definition = definition_name(KINDS["PyTorchJob"])
    lab.cluster.call("DELETE", f"{DEFINITIONS}/{definition}")
    wait_until(lambda: definition not in str(lab.cluster.get(DEFINITIONS)), "the definition to go")
    lab.started(lab.queue(lab.job("plain", gpus=1, nodeSelector=pool)))

    install_definitions(lab)
    lab.cleanup.enter_context(playing(lab, "PyTorchJob"))
    thing = manifest(lab, "PyTorchJob", "late", gpus=4)
    thing["spec"]["pytorchReplicaSpecs"]["Master"] = manifest(lab, "Job", "master", gpus=1)["spec"] | {"replicas": 1}
    lab.apply(thing)
    run = lab.started(lab.id_of("late"))
    assert (run["gpus"], len(run["nodes"])) == (5, 1)
    assert (len(server.json("jobs", "--all")), lab.condition()["trouble"]) == (2, None)


def test_labelled_pods_are_a_gang_whatever_made_them(lab):
    pool = lab.add_pool("a", "b")
    server = lab.serve()

    def member(name, gpus, size="3", group="mine"):
        pod = lab.pod(name, gpus, nodeSelector=pool)
        pod["metadata"]["labels"] = {"bursar/group": group, "bursar/group-size": size}
        return lab.create(pod)

    member("first", 8)
    member("launcher", 0)
    gang = lab.id_of("mine")
    lab.held_for(gang, "1 pod short")
    assert all(pod["spec"]["schedulingGates"] for pod in lab.cluster.get(lab.pods_path())["items"])
    member("second", 8)
    assert sorted(lab.started(gang)["nodes"]) == ["a", "b"]
    assert (len(running(lab)), server.job(gang)["person"]) == (3, "ana")

    server.kill()
    server.start()
    lab.await_mutation()
    lab.finish("first", exit_code=4)
    assert server.wait_for(gang, "failed")["exit_code"] == 4
    wait_until(lambda: not running(lab), "the others to stop")

    member("again", 1, size="1")
    again = lab.id_of("mine", after=gang)
    lab.started(again)
    lab.finish("again")
    server.wait_for(again, "completed")
    member("vague", 1, size="some", group="other")
    assert "bursar/group-size" in lab.event("vague", "Refused")


def test_the_labelled_pods_of_two_jobs_are_one_gang_that_comes_back_after_a_preemption(lab):
    pool = lab.add_pool("a")
    server = lab.serve()
    for name, gpus in (("trainer", 8), ("reader", 0)):
        job = lab.job(name, gpus, notes={"min-runtime": "0"}, nodeSelector=pool)
        job["spec"]["template"]["metadata"] = {"labels": {"bursar/group": "pair", "bursar/group-size": "2"}}
        lab.create(job)
    pair = lab.id_of("pair")
    lab.started(pair)
    assert (len(running(lab)), server.job(pair)["person"]) == (2, "ana")

    lab.started(lab.queue(lab.job("funded", nodeSelector=pool)))
    wait_until(lambda: len(running(lab)) == 1, "both to stop")
    lab.finish("funded")
    lab.started(pair, run=2)
    lab.finish("trainer")
    lab.finish("reader")
    server.wait_for(pair, "completed")
    assert len(server.json("jobs", "--all")) == 2
