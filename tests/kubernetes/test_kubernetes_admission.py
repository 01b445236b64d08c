"""Nobody in a managed namespace gets a GPU around the queue, or spends another's budget."""

from harness import wait_until
from kube_cluster import DEPLOY

GATE = {"name": "bursar/admission"}


def test_every_way_around_the_queue_is_refused(lab):
    jobs, pods = lab.jobs_path(), lab.pods_path()
    job = lab.create(lab.job("job", notes={"submitted-by": "ben"}))
    assert job["spec"]["suspend"]
    assert job["metadata"]["annotations"]["bursar/submitted-by"] == "ana"
    pod = lab.create(lab.pod("pod"))
    assert (pod["spec"]["schedulingGates"], pod["spec"]["preemptionPolicy"]) == ([GATE], "Never")

    def annotate(**notes):
        return {"metadata": {"annotations": {f"bursar/{key.replace('_', '-')}": text for key, text in notes.items()}}}

    adopted = lab.pod("adopted")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": job["metadata"]["uid"], "controller": True}
    adopted["metadata"]["ownerReferences"] = [owner]
    slice_of_gpu = lab.pod("slice")
    slice_of_gpu["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/mig-1g.10gb": 1}}
    attempts = [
        ("POST", pods, lab.pod("pinned", nodeName="node-0"), "replace nodeName"),
        ("POST", jobs, lab.job("pinned", nodeName="node-0"), "replace nodeName"),
        ("PATCH", f"{jobs}/job", {"spec": {"suspend": False}}, "only bursar resumes"),
        ("PATCH", f"{pods}/pod", {"spec": {"schedulingGates": None}}, "only bursar removes the gate"),
        ("PATCH", f"{jobs}/job", annotate(submitted_by="ben"), "cannot be changed"),
        ("PATCH", f"{jobs}/job", annotate(run="1/1"), "only bursar writes"),
        ("POST", pods, adopted, "only the Job controller"),
        ("POST", pods, slice_of_gpu, "cannot count"),
    ]
    for method, path, body, words in attempts:
        for user in ("ana", None):
            assert words in lab.refusal(method, path, body, user)
    binding = {"metadata": {"name": "pod"}, "target": {"name": "node-0"}}
    assert "schedulingGates" in lab.refusal("POST", f"{pods}/pod/binding", binding, user=None)

    no_gpus = lab.job("plain", gpus=0)
    assert not lab.create(no_gpus)["spec"]["suspend"]


def test_bursars_own_rights_end_at_the_managed_namespaces(lab):
    bursar = "system:serviceaccount:bursar:bursar"
    outside = lab.namespace(managed=False)
    lab.create(lab.pod("theirs", gpus=0, schedulingGates=[{"name": "example.com/wait"}]), outside)
    assert "acts only in" in lab.refusal("DELETE", f"{lab.pods_path(outside)}/theirs", None, bursar)
    assert "acts only in" in lab.refusal("POST", lab.jobs_path(outside), lab.job("intruder"), bursar)
    for method, path, body in [
        ("GET", f"/api/v1/namespaces/{lab.space}/secrets", None),
        ("POST", lab.pods_path(), lab.pod("direct")),
        ("PATCH", "/api/v1/nodes/node-0", {}),
    ]:
        assert lab.refusal(method, path, body, bursar).startswith("403")


def test_a_namespace_spends_only_its_subtree_and_a_refused_job_can_be_mended(lab):
    space = lab.namespace(budget="language")
    server = lab.serve()
    plain = lab.job("plain", gpus=1, notes={"min-runtime": "0"})
    del plain["metadata"]["annotations"]["bursar/budget"]
    seen = server.job(lab.queue(plain, space))
    assert (seen["budget"], seen["funded"]) == ("language", False)

    lab.queue(lab.job("typo", notes={"budget": "evals", "min-runtime": "soon"}), space)
    assert "bursar/min-runtime" in lab.event("typo", "Refused", space)
    refused = lab.queue(lab.job("stray", notes={"budget": "vision"}), space)
    assert "language" in lab.event("stray", "Refused", space)
    assert server.job(refused)["end_cause"] == "refused"
    assert lab.pods("stray", space) == []

    path = f"{lab.jobs_path(space)}/stray"
    lab.cluster.call("PATCH", path, {"metadata": {"annotations": {"bursar/budget": "language/evals"}}}, "ana")
    assert lab.started(lab.id_of("stray", after=refused))["budget"] == "language/evals"
    longer = {"metadata": {"annotations": {"bursar/min-runtime": "8h"}}}
    assert "cannot be changed while it runs" in lab.refusal("PATCH", path, longer)


def test_without_mutating_policies_people_write_the_fields_themselves(lab):
    mutations = DEPLOY / "mutations.yaml"
    lab.cleanup.callback(lab.cluster.kubectl, "apply", "-f", mutations)
    lab.cluster.kubectl("delete", "-f", mutations)
    wait_until(lambda: not lab.cluster.admits_for_bursar(lab.space), "the mutations to stop")
    assert "add `suspend: true`" in lab.refusal("POST", lab.jobs_path(), lab.job("careless"))

    lab.serve()
    job = lab.job("careful", notes={"submitted-by": "ana"}, schedulingGates=[GATE], priorityClassName="bursar")
    job["spec"]["suspend"] = True
    lab.started(lab.queue(job))
