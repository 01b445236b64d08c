"""The four measures, /metrics and the alert rules, with a real Prometheus at both ends."""

import json
import re
import shutil
import signal
import threading
import urllib.request
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import REPOSITORY, cannot_run, free_port, run_page, wait_until

RULES = REPOSITORY / "deploy/prometheus"

# Of the shape that dcgm-exporter gives. It has a huge number for a value that it does not know.
DCGM = "".join(
    f'DCGM_FI_DEV_GPU_UTIL{{gpu="{gpu}",UUID="GPU-{host}-{gpu}",device="nvidia{gpu}",{label}="{host}"}} {percent}\n'
    for label, host, percents in [
        ("Hostname", "node1.lab.example", [80, 0]),
        ("hostname", "node2", [40, 2147483632]),
        ("Hostname", "stranger", [100]),
    ]
    for gpu, percent in enumerate(percents)
)


@pytest.fixture(autouse=True)
def _prometheus_is_installed():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        cannot_run("prometheus and promtool are not installed")


@pytest.fixture
def exporter_port():
    class Exporter(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(DCGM.encode())

    with HTTPServer(("127.0.0.1", 0), Exporter) as exporter:
        threading.Thread(target=exporter.serve_forever, args=(0.05,), daemon=True).start()
        yield exporter.server_port
        exporter.shutdown()


def samples(server):
    lines = [line for line in server.api("GET", "/metrics").text.splitlines() if not line.startswith("#")]
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines}


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def test_use_comes_from_a_real_prometheus_which_also_scrapes_bursar(sandbox, serve, exporter_port):
    url = f"http://127.0.0.1:{free_port()}"
    settings = f"utilization: {{interval: 1s, prometheus: {{url: '{url}', %s}}}}"
    server = serve(gpus=2, nodes=2, listen=True, config=settings % "gpu_label: device")
    job = server.submit("--nodes", 2, "--gpus", 2, sh="sleep 600")

    def warnings():
        return " ".join(server.json("status")["warnings"])

    wait_until(lambda: "GPU use is not measured: Prometheus" in warnings(), "the missing Prometheus to be noticed")
    assert server.json("measures")["utilization"] is None

    token = server.json("token", "create", "--read-only")["token"]
    scrapes = [
        {"job_name": "dcgm", "static_configs": [{"targets": [f"127.0.0.1:{exporter_port}"]}]},
        {
            "job_name": "bursar",
            "authorization": {"credentials": token},
            "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}],
        },
    ]
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}
    flags = [f"--config.file={sandbox.write('prometheus.yml', json.dumps(config))}", "--storage.tsdb.path=series"]
    sandbox.spawn("prometheus", *flags, f"--web.listen-address={url.removeprefix('http://')}", "--log.level=error")

    (row,) = wait_until(lambda: server.json("utilization")["items"], "a sample")
    assert (row["job"], row["utilization"]) == (job, 0.4)
    assert row["idle_gpu_seconds"] == pytest.approx(row["measured_gpu_seconds"] / 3)
    assert warnings() == ""

    def scraped():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{url}/api/v1/query?query=bursar_utilization_ratio") as reply:
            return json.load(reply)["data"]["result"]

    assert wait_until(scraped, "bursar to be scraped")[0]["value"][1] == "0.4"

    for setting, complaint in [("query: 'sum('", "parse error"), ("node_label: UUID", "check node_label")]:
        server.config_file.write_text(settings % setting)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: complaint in warnings(), complaint)  # noqa: B023
        assert server.json("nodes")[0]["utilization"] is None


def test_with_no_source_utilization_is_not_measured(server):
    server.bursar("run", "--", "true")
    assert re.search(r"Utilization +not measured", server.bursar("measures").out)
    assert server.bursar("utilization").out.startswith("Not measured")
    assert server.json("utilization")["total"]["idle_gpu_seconds"] is None
    assert 'bursar_utilization_ratio{cluster="main"}' not in samples(server)


def test_impact_does_not_fall_while_nothing_waits(serve):
    server = serve(budgets="budget,share\nfirst,50%\nsecond,50%\n")
    running = server.submit("--budget", "first", "--gpus", 2, sh="sleep 600")
    wait_until(lambda: server.job(running)["started_at"], "the job to start")
    waiting = server.submit("--budget", "first", "--gpus", 8, "--array", "1-50", sh="true")
    server.bursar("cancel", waiting)
    impacts = [server.json("measures")["impact"] for _ in range(3)]
    assert impacts == sorted(impacts)
    assert impacts[0] < 1


def test_the_measures_are_exact_over_a_known_period(serve):
    server = serve(gpus=4, nodes=4, budgets="budget,share\nfirst,50%\nsecond,50%\n")
    server.bursar("drain", "node4")
    running = server.submit("--budget", "first", "--gpus", 3, "--nodes", 3, sh="sleep 600")
    wait_until(lambda: server.job(running)["started_at"], "the job to start")
    waiting = server.submit("--budget", "second", "--gpus", 4, sh="sleep 600")
    began = server.job(waiting)["submitted_at"]
    wait_until(lambda: datetime.now(UTC).timestamp() > moment(began) + 0.1)

    # Of 16 GPUs, 12 are in service and 9 are held. The first budget is owed its 6 and has them; the second is owed 4.
    measures = server.json("measures", "--from", began)
    assert [measures[name] for name in ("availability", "occupancy", "impact")] == [0.75, 0.75, 0.6]
    assert "period" in server.mistake("measures", "--from", "1h", "--to", "2h")


def test_metrics_pass_promtool_and_have_no_label_for_a_job(sandbox, server):
    free = server.submit("--free", "--gpus", 8, "--name", "private-name", sh="sleep 600")
    wait_until(lambda: server.job(free)["started_at"], "the free job to start")
    funded = server.submit("--gpus", 2, sh="sleep 600")
    wait_until(lambda: server.job(funded)["started_at"], "the funded job to start")

    text = server.api("GET", "/metrics").text
    checked = sandbox.run("promtool", "check", "metrics", stdin=text)
    assert checked.out + checked.err == ""
    labels = set(re.findall(r'[{,](\w+)="', text))
    assert labels == {"budget", "cause", "cluster", "kind", "le", "service", "state", "version"}

    found = samples(server)
    assert found['bursar_preemptions_total{cluster="main",cause="funded_job"}'] == 1
    assert found['bursar_wait_seconds_count{cluster="main",kind="funded"}'] == 1
    assert found['bursar_gpus{cluster="main",state="funded"}'] == 2
    assert found['bursar_queued_gpus{cluster="main"}'] == 8
    assert found['bursar_availability_ratio{cluster="main"}'] == 1
    assert found["bursar_pass_duration_seconds_count"] > 0
    (budget,) = server.json("budget", "list")
    standing = found[f'bursar_budget_standing{{cluster="main",budget="{budget["budget"]}"}}']
    assert standing == pytest.approx(budget["standing"], rel=0.02)

    # That one exists only where use is measured.
    in_rules = set(re.findall(r"bursar_\w+", (RULES / "alerts.yaml").read_text()))
    assert in_rules - {name.partition("{")[0] for name in found} <= {"bursar_held_idle_gpus"}


def test_the_alert_rules_fire_when_they_should_and_only_then(sandbox):
    sandbox.run("promtool", "check", "rules", "--lint-fatal", RULES / "alerts.yaml")
    sandbox.run("promtool", "test", "rules", RULES / "alerts_test.yaml")
    alerts = re.findall(r"- alert: (\w+)", (RULES / "alerts.yaml").read_text())
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', (RULES / "alerts_test.yaml").read_text()))


def test_the_commands_of_the_manual_run(serve):
    run_page("docs/monitoring.md", serve(nodes=4))
