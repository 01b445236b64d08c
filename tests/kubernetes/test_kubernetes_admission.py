"""Nobody in a managed namespace gets a GPU around the queue, or spends another's budget."""

import json
import subprocess
from http import HTTPStatus

from harness import cannot_run, wait_until
from kube_cluster import CHART, DEPLOY, ApiError
from kube_operators import KINDS, install_definitions, manifest

GATE = {"name": "bursar/admission"}
BURSAR = "system:serviceaccount:bursar:bursar"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bursar"


def test_every_way_around_the_queue_is_refused(lab):
    lab.serve()
    jobs, pods = lab.jobs_path(), lab.pods_path()
    job = lab.create(lab.job("job", notes={"hold": "true"}))
    lab.create(lab.pod("pod", notes={"hold": "true"}))
    lab.server.kill()

    def annotate(**notes):
        return {"metadata": {"annotations": {f"bursar/{key.replace('_', '-')}": text for key, text in notes.items()}}}

    adopted = lab.pod("adopted", schedulingGates=[GATE], priorityClassName="bursar")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": job["metadata"]["uid"], "controller": True}
    adopted["metadata"]["ownerReferences"] = [owner]
    slice_of_gpu = lab.pod("slice")
    slice_of_gpu["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/mig-1g.10gb": 1}}
    attempts = [
        ("POST", pods, lab.pod("pinned", nodeName="node-0"), "replace nodeName"),
        ("POST", jobs, lab.job("pinned", nodeName="node-0"), "replace nodeName"),
        ("POST", jobs, lab.job("early"), "try again when it is up"),
        ("POST", jobs, lab.job("forged", notes={"submitted-by": "ben"}), "try again when it is up"),
        ("POST", pods, lab.pod("early"), "try again when it is up"),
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
    no_gpus["spec"]["template"]["metadata"] = {"labels": {"jobset.sigs.k8s.io/jobset-name": "any"}}
    assert not lab.create(no_gpus)["spec"]["suspend"]
    wait_until(
        lambda: [pod for pod in lab.pods("plain") if pod["spec"].get("nodeName")], "a pod with no GPU to be bound"
    )


def test_bursars_own_rights_end_at_the_managed_namespaces(lab):
    bursar = BURSAR
    outside = lab.namespace(managed=False)
    lab.create(lab.pod("theirs", gpus=0, schedulingGates=[{"name": "example.com/wait"}]), outside)
    assert "acts only in" in lab.refusal("DELETE", f"{lab.pods_path(outside)}/theirs", None, bursar)
    assert "acts only in" in lab.refusal("POST", lab.jobs_path(outside), lab.job("intruder"), bursar)
    for method, path, body in [
        ("GET", f"/api/v1/namespaces/{lab.space}/secrets", None),
        ("POST", lab.pods_path(), lab.pod("direct")),
        ("DELETE", f"/apis/apps/v1/namespaces/{lab.space}/deployments/any", None),
        ("PATCH", "/api/v1/nodes/node-0", {}),
    ]:
        assert lab.refusal(method, path, body, bursar).startswith("403")
    first, second = lab.cluster.get(WEBHOOK)["webhooks"]
    everywhere = {"namespaceSelector": {}}
    for webhooks in ([first | everywhere, second], [first, second | everywhere], [first]):
        assert "not what is sent to it" in lab.refusal("PATCH", WEBHOOK, {"webhooks": webhooks}, bursar)

    # On a node it can read pods' logs, as another user, and nothing else.
    logs = "proxy/logs/pods/a_b_c/main/"
    assert lab.refusal("GET", f"/api/v1/nodes/node-0/{logs}", None, bursar).startswith("403")
    reader = "bursar:log-reader"
    for path in (
        "node-0/proxy/pods",
        "node-0/proxy/logs/",
        f"node-0/proxy/pods?path=/{logs[6:]}",
        f"node-0:80/{logs}",
        "node-0/proxy/logs/pods/%2E%2E/main/",
        f"node-0/{logs}%2E%2E/%2E%2E/%2E%2E/syslog",
    ):
        assert "but its pods' logs" in lab.refusal("GET", f"/api/v1/nodes/{path}", None, reader), path
    assert lab.refusal("POST", f"/api/v1/nodes/node-0/{logs}", {}, reader).startswith("403")
    for user, may in ((reader, True), ("admin", False)):
        action = {"verb": "impersonate", "resource": "users", "name": user}
        assert lab.cluster.allows(bursar, action) == may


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


def check_mutations(lab):
    """What the webhook and the policy must both do. All of it is held, so the test can play bursar's part."""
    held = {"hold": "true", "submitted-by": "ben"}

    def as_bursar(path, notes, spec):
        return lab.cluster.call("PATCH", path, {"metadata": {"annotations": notes}, "spec": spec}, BURSAR)

    def unchanged_by(thing, path):
        before = lab.cluster.get(path)
        lab.apply(thing)
        after = lab.cluster.get(path)
        assert (after["spec"], after["metadata"]["annotations"]) == (before["spec"], before["metadata"]["annotations"])
        return after

    for kind in KINDS.values():
        thing = manifest(lab, kind.name, "held", notes=held)
        kind.set_suspended(thing, False)
        lab.apply(thing)
        made = unchanged_by(thing, kind.path(lab.space, "held"))
        assert made["metadata"]["annotations"]["bursar/submitted-by"] == "ana", kind.name
        assert kind.is_suspended(made) == bool(kind.suspend), kind.name
    job = lab.cluster.get(f"{lab.jobs_path()}/held")["spec"]
    assert (job["podReplacementPolicy"], job["podFailurePolicy"]["rules"][0]["action"]) == ("Failed", "Ignore")
    retrying = lab.create(lab.job("retrying", notes=held, restartPolicy="OnFailure"))["spec"]
    assert (retrying["podReplacementPolicy"], "podFailurePolicy" in retrying) == ("Failed", False)

    nightly = {"schedule": "@daily", "suspend": True, "jobTemplate": {"spec": lab.job("any")["spec"]}}
    cron = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": lab.job("nightly", notes=held)["metadata"],
        "spec": nightly,
    }
    lab.apply(cron)
    made = unchanged_by(cron, f"/apis/batch/v1/namespaces/{lab.space}/cronjobs/nightly")
    assert made["metadata"]["annotations"]["bursar/submitted-by"] == "ana"

    # A namespace's own controller is left out of it, so that nothing but admission acts on this one.
    queued = lab.job("queued", notes={"hold": "true"})
    queued["spec"] |= {"suspend": True, "managedBy": "example.com/nobody"}
    lab.apply(queued)
    as_bursar(f"{lab.jobs_path()}/queued", {"bursar/run": "1/1"}, {"suspend": False})
    lab.apply(queued)
    assert not lab.cluster.get(f"{lab.jobs_path()}/queued")["spec"]["suspend"]

    tolerations = [{"key": "spot", "operator": "Exists"}]
    pod = lab.pod(
        "pod", notes=held, schedulingGates=[GATE], priorityClassName="system-cluster-critical", tolerations=tolerations
    )
    lab.apply(pod)
    made = unchanged_by(pod, f"{lab.pods_path()}/pod")["spec"]
    assert (made["schedulingGates"], made["priorityClassName"], made["preemptionPolicy"]) == ([GATE], "bursar", "Never")
    assert {"spot", "nvidia.com/gpu"} <= {each["key"] for each in made["tolerations"]}
    as_bursar(f"{lab.pods_path()}/pod", {}, {"schedulingGates": None, "nodeSelector": {"pool": "none"}})
    assert "schedulingGates" not in unchanged_by(pod, f"{lab.pods_path()}/pod")["spec"]
    selective = lab.pod("selective", notes=held, nodeSelector={"pool": "none"})
    lab.apply(selective, "--server-side")
    pinned = {"pool": "none", "kubernetes.io/hostname": "a"}
    as_bursar(f"{lab.pods_path()}/selective", {"bursar/run": "1/1"}, {"schedulingGates": None, "nodeSelector": pinned})
    lab.apply(selective, "--server-side", "--force-conflicts")
    assert lab.cluster.get(f"{lab.pods_path()}/selective")["spec"]["nodeSelector"] == pinned
    assert lab.create(lab.pod("bare", notes=held))["spec"]["schedulingGates"] == [GATE]

    # A pod that exits 0 on an eviction has failed, unless it has no GPU.
    evicted = {"phase": "Succeeded", "conditions": [{"type": "DisruptionTarget", "status": "True"}]}
    for name, gpus, status, phase in (
        ("evicted", 1, evicted, "Failed"),
        ("done", 1, {"phase": "Succeeded"}, "Succeeded"),
        ("plain", 0, evicted, "Succeeded"),
    ):
        path = f"{lab.pods_path()}/{name}"
        lab.create(lab.pod(name, gpus, held, nodeSelector={"pool": "none"}))
        as_bursar(path, {"bursar/run": "1/1"}, {})
        assert lab.cluster.call("PATCH", f"{path}/status", {"status": status})["status"]["phase"] == phase

    # GPUs that are added later are asked for by whoever adds them.
    ray = KINDS["RayCluster"]
    lab.apply(manifest(lab, "RayCluster", "later", notes=held, gpus=0))
    grown = {"spec": manifest(lab, "RayCluster", "later")["spec"]}
    notes = lab.cluster.call("PATCH", ray.path(lab.space, "later"), grown, "ana")["metadata"]["annotations"]
    assert notes["bursar/submitted-by"] == "ana"


def test_the_webhook_writes_what_people_need_not_and_a_manifest_can_be_applied_again(lab):
    install_definitions(lab)
    lab.serve()
    check_mutations(lab)


def test_where_it_is_served_the_chart_takes_a_mutating_policy_which_does_the_same_with_bursar_down(lab):
    cluster = lab.cluster
    if int(cluster.get("/version")["minor"]) < 34:
        cannot_run("MutatingAdmissionPolicy is in beta from Kubernetes 1.34")
    install_definitions(lab)

    def restart_api_server(*flags):
        cluster.stop_api_server()
        cluster.start_api_server(*flags)

    lab.cleanup.callback(restart_api_server)
    restart_api_server(
        "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"
    )
    upgrade = json.loads(cluster.helm("upgrade", "bursar", CHART, "--dry-run=server", "--output=json"))["manifest"]
    policy = "\n---".join(part for part in upgrade.split("\n---") if "kind: MutatingAdmissionPolicy" in part)
    cluster.kubectl("create", "-f", "-", stdin=policy)
    lab.cleanup.callback(cluster.kubectl, "delete", "-f", "-", stdin=policy)
    lab.await_mutation()

    # The API server polls for the schemas that a mutating policy needs, and answers 503 for a kind until it has one.
    def has_schema(kind):
        thing = manifest(lab, kind.name, "probe")
        try:
            lab.cluster.call("POST", f"{kind.path(lab.space)}?dryRun=All", thing, "ana")
        except ApiError as error:
            if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                raise
            return False
        return True

    wait_until(lambda: all(map(has_schema, KINDS.values())), "the API server to know every kind's schema")
    check_mutations(lab)


def test_the_kustomization_is_what_the_chart_gives(lab, tmp_path):
    cluster = lab.cluster
    subprocess.run([CHART.parent / "render", tmp_path], env=cluster.environment(), check=True)
    for name in ("control.yaml", "server/account.yaml"):
        assert (tmp_path / name).read_text() == (DEPLOY / name).read_text(), "run deploy/helm/render"
    cluster.kubectl("apply", "-k", DEPLOY, "--dry-run=server")
