"""The server as the chart runs it. The rig has no image of bursar, no pod network and no provisioner, so the machine
stands in for them."""

import http.client
import json
import ssl

import pytest
import yaml

from harness import wait_until
from harness.postgres import Postgres
from kube_cluster import CHART, IMAGE

DEPLOYMENT = "/apis/apps/v1/namespaces/bursar/deployments/bursar"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bursar"
SECRETS = "/api/v1/namespaces/bursar/secrets"


@pytest.fixture
def cluster(lab):
    lab.needs_kubelets()
    return lab.cluster


def pods_of_bursar(lab):
    return lab.cluster.get(lab.pods_path("bursar"))["items"]


def add_disk(lab, name, **spec):
    disk = lab.sandbox.folder / name
    disk.mkdir()
    disk.chmod(0o777)
    spec |= {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(disk)}}
    lab.create_for_now("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})


def run_on_this_machine(lab, programs, *more_flags, **borrowed):
    cluster = lab.cluster
    unrestricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": None}}}
    cluster.call("PATCH", "/api/v1/namespaces/bursar", unrestricted)
    borrowed |= {"programs": str(programs), "usr": "/usr", "lib": "/lib", "lib64": "/lib64"}
    container = {
        "name": "bursar",
        "image": IMAGE,
        "command": [str(programs / "bursar")],
        "args": [*cluster.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["args"], *more_flags],
        "env": [
            {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
            {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"},
            {"name": "NODE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
        ],
        "volumeMounts": [{"name": name, "mountPath": path, "readOnly": True} for name, path in borrowed.items()],
    }
    volumes = [{"name": name, "hostPath": {"path": path}} for name, path in borrowed.items()]
    pod = {"hostNetwork": True, "containers": [container], "volumes": volumes}
    # With no kube-proxy, the Service has to name the machine. Earlier servers put their URL in its place.
    alias = {"type": "ExternalName", "externalName": "localhost", "clusterIP": None, "clusterIPs": None}
    cluster.call("PATCH", "/api/v1/namespaces/bursar/services/bursar", {"spec": alias})
    cluster.kubectl(
        "apply", "-f", "-", stdin=cluster.helm("template", "bursar", CHART, "--show-only=templates/webhook.yaml")
    )
    lab.cleanup.callback(wait_until, lambda: not pods_of_bursar(lab), "bursar to stop")
    lab.cleanup.callback(cluster.call, "PATCH", DEPLOYMENT, {"spec": {"replicas": 0}})
    cluster.kubectl(
        "-n", "bursar", "patch", "deployment", "bursar", "-p", json.dumps({"spec": {"template": {"spec": pod}}})
    )


def leader(lab):
    def is_ready(pod):
        statuses = pod["status"].get("containerStatuses", [])
        return statuses and statuses[0]["ready"] and "deletionTimestamp" not in pod["metadata"]

    try:
        (pod,) = wait_until(lambda: list(filter(is_ready, pods_of_bursar(lab))), "the probes to pass", timeout=120)
    except pytest.fail.Exception as failure:
        pytest.fail(f"{failure}:\n{lab.cluster.kubectl('-n', 'bursar', 'describe', 'pods,persistentvolumeclaims')}")
    lab.await_mutation()
    return pod


def ask(lab, pod, programs, *words):
    command = (programs / "bursar", *words, "--json")
    return json.loads(lab.cluster.kubectl("-n", "bursar", "exec", pod["metadata"]["name"], "--", *command))


def start_job(lab, name):
    job = lab.job(name)
    job["metadata"]["annotations"] = {}
    lab.create(job)
    lab.expect_marks(name, "started")


def test_the_shipped_deployment_becomes_ready_and_schedules_with_its_service_account(lab, cluster, programs):
    assert len(wait_until(lambda: pods_of_bursar(lab), "the restricted profile to admit it as shipped")) == 1
    run_on_this_machine(lab, programs)
    # With a disk, the shipped pod would reach a kubelet that has neither an image nor a network for it.
    wait_until(lambda: all(pod["spec"].get("hostNetwork") for pod in pods_of_bursar(lab)), "the shipped pod to go")
    add_disk(lab, "state", claimRef={"namespace": "bursar", "name": "bursar-state"})
    pod = leader(lab)
    assert "url" not in cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"]
    start_job(lab, "first")
    assert [(each["name"], each["budget"]) for each in ask(lab, pod, programs, "jobs")] == [("first", "ana")]


def test_with_postgresql_and_tls_a_standby_takes_over_and_both_can_be_scraped(lab, cluster, programs, tmp_path):
    postgres = lab.cleanup.enter_context(Postgres())
    url = postgres.new_database()
    postgres.sql(url, "ALTER ROLE bursar PASSWORD 'open sesame'")
    (postgres.folder / "data/pg_hba.conf").write_text("local all all scram-sha-256\n")
    postgres.stop()
    postgres.start()
    new_key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", tmp_path / "key")
    names = ("-subj", "/CN=bursar", "-addext", "subjectAltName=DNS:bursar.bursar.svc")
    certificate = lab.sandbox.run("openssl", "req", "-x509", *new_key, *names).out
    tls = {"tls.crt": certificate, "tls.key": (tmp_path / "key").read_text()}
    lab.create_for_now(SECRETS, {"metadata": {"name": "tls"}, "type": "kubernetes.io/tls", "stringData": tls})
    lab.create_for_now(SECRETS, {"metadata": {"name": "db"}, "stringData": {"password": "open sesame"}})
    for index in range(3):
        add_disk(lab, f"fast-{index}", storageClassName="fast")

    values = {
        "image": {"repository": "localhost/busybox", "tag": "rig"},
        "storage": {"className": "fast"},
        "postgres": {"url": url, "passwordSecret": "db", "standby": True},
        "tls": {"secret": "tls"},
        "prometheus": {"serviceMonitor": True, "tokenSecret": "token"},
        "config": {"kubernetes": {"dead_after": "5m"}},
    }
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    text = cluster.helm(
        "template", "bursar", CHART, "-f", tmp_path / "values.yaml", "--show-only=templates/server.yaml"
    )
    configuration, service, deployment, monitor = yaml.safe_load_all(text)
    cluster.call("DELETE", DEPLOYMENT, {"propagationPolicy": "Background"})
    deployment["spec"]["replicas"], replicas = 0, deployment["spec"]["replicas"]
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all([configuration, deployment]))
    # The rig's nodes share one network, so each pod must keep to its own node's address.
    run_on_this_machine(lab, programs, "--listen=$(NODE_ADDRESS):8470", postgres=str(postgres.folder))
    cluster.call("PATCH", DEPLOYMENT, {"spec": {"replicas": replicas}})

    first = leader(lab)
    start_job(lab, "before")
    token = ask(lab, first, programs, "token", "create", "--read-only")["token"]

    def scrape(pod):
        """As the ServiceMonitor tells Prometheus to."""
        (endpoint,) = monitor["spec"]["endpoints"]
        assert (endpoint["scheme"], endpoint["authorization"]["credentials"]["name"]) == ("https", "token")
        (port,) = [each["port"] for each in service["spec"]["ports"] if each["name"] == endpoint["port"]]
        context = ssl.create_default_context(cadata=certificate)
        context.check_hostname = False
        connection = http.client.HTTPSConnection(pod["status"]["hostIP"], port, context=context, timeout=30)
        try:
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
            return connection.getresponse().read().decode()
        except OSError:
            return ""

    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert "bursar_leader 1" in scrape(first)
    (standby,) = [pod for pod in pods_of_bursar(lab) if pod["metadata"]["uid"] != first["metadata"]["uid"]]
    wait_until(lambda: "bursar_leader 0" in scrape(standby), "the standby to answer")

    cluster.call("DELETE", f"{lab.pods_path('bursar')}/{first['metadata']['name']}")
    second = leader(lab)
    assert second["metadata"]["uid"] == standby["metadata"]["uid"]
    start_job(lab, "after")
    jobs = ask(lab, second, programs, "jobs")
    assert sorted((each["name"], each["run_count"]) for each in jobs) == [("after", 1), ("before", 1)]
    lab.expect_marks("before", "started")
