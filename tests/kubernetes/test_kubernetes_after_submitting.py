"""Holding, changing and resubmitting jobs on Kubernetes."""

from harness import wait_until
from kube_cluster import IMAGE


def test_a_job_from_kubectl_is_held_and_released(lab):
    server = lab.serve()
    job = lab.queue(lab.job("train"))
    lab.started(job)
    assert "kubectl" in server.mistake("update", job, "--time-limit", "1h")
    server.bursar("hold", job)
    assert server.wait_for(job, "queued")["waiting"]["cause"] == "held"
    assert lab.cluster.get(f"{lab.jobs_path()}/train")["spec"]["suspend"]
    server.bursar("release", job)
    lab.started(job, run=2)


def test_a_changed_time_limit_holds_with_no_server_and_a_resubmitted_job_finds_its_checkpoints(lab, ana):
    lab.needs_kubelets()
    lab.allow(ana.name, lab.space)
    template = {"spec": {"hostNetwork": True, "containers": [{"name": "main", "image": "replaced"}]}}
    path = f"/api/v1/namespaces/{lab.space}/podtemplates"
    lab.cluster.call("POST", path, {"metadata": {"name": "bursar"}, "template": template})
    server = lab.serve(settings="{start_timeout: 20s}")
    options = ("--image", IMAGE, "--budget", "vision", "--grace", "1s", "--time-limit", "1h")
    job = server.submit(*options, sh='echo "folder $BURSAR_CHECKPOINT_ID"; exec sleep 600', user=ana)
    server.wait_for_log(job, f"folder {job}")

    def workload():
        return lab.cluster.get(lab.jobs_path())["items"][0]

    server.bursar("update", job, "--time-limit", "+1h", user=ana)
    wait_until(lambda: workload()["spec"]["activeDeadlineSeconds"] == 7220, "a longer deadline")
    server.bursar("update", job, "--time-limit", f"{server.job(job)['runtime_seconds'] + 8:.0f}s", user=ana)
    wait_until(lambda: workload()["spec"]["activeDeadlineSeconds"] < 100, "a shorter deadline")
    server.kill()
    wait_until(lambda: "DeadlineExceeded" in str(workload()["status"]), "Kubernetes to end it")
    server.start()
    assert server.wait_for(job, "failed")["end_cause"] == "time_limit"

    assert "cannot reach" in server.mistake("clean", user=ana)
    again = int(server.bursar("resubmit", job, "--time-limit", "1h", user=ana).out)
    server.wait_for_log(again, f"folder {job}")
