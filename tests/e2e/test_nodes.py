"""`bursar nodes`, `drain` and `undrain`."""

from datetime import UTC, datetime, timedelta

from harness import wait_until


def node(server, name):
    return server.api("GET", f"/v1/nodes/{name}").json()


def test_nodes_show_their_jobs_and_idle_gpus(serve):
    server = serve(nodes=2)
    job = server.submit("--gpus", 3, sh="sleep 600")
    server.wait_for(job, "running")

    listed = [(each["name"], each["state"], each["idle_gpus"], each["jobs"]) for each in server.json("nodes")]
    assert listed == [("node1", "up", 5, [job]), ("node2", "up", 8, [])]
    first_row = server.bursar("nodes").out.splitlines()[1]
    assert first_row.split() == ["node1", "main", "-", "up", "8", "5", "-", str(job)]


def test_a_drain_outlasts_the_renaming_of_its_cluster(serve):
    server = serve(config="")
    server.bursar("drain", "node1", "--reason", "a fan")
    server.config_file.write_text("clusters: {desk: {engine: local}}")
    for _ in range(2):
        server.restart()
        assert node(server, "desk:node1")["drain"]["reason"] == "a fan"


def test_a_drain_waits_for_protection_outlasts_a_crash_and_stays_until_lifted(server):
    job = server.submit("--min-runtime", "2s", sh="sleep 600")
    wait_until(lambda: any(run["started"] for run in server.job(job)["runs"]), "the job to start")
    assert "fan" in server.bursar("drain", "node1", "--reason", "a fan").out

    (run,) = server.wait_for(job, "queued", runs=1)["runs"]
    assert run["stop"]["cause"] == "drain"
    assert datetime.fromisoformat(run["stop"]["at"]) >= datetime.fromisoformat(run["protected_until"])

    server.restart()
    drained = node(server, "node1")
    assert (drained["state"], drained["drain"]["source"], drained["drain"]["reason"]) == (
        "drained",
        "operator",
        "a fan",
    )
    assert server.job(job)["waiting"]["cause"] == "no_nodes"

    assert server.bursar("undrain", "node1").out == "node1 is up\n"
    server.wait_for(job, "running", runs=2)


def test_drain_now_breaks_protection_records_why_and_refunds_the_run(serve):
    server = serve(nodes=2)
    job = server.submit("--gpus", 8, "--min-runtime", "8h", sh="sleep 600")
    wait_until(lambda: any(run["charged_gpu_seconds"] for run in server.job(job)["runs"]), "a charge")
    assert "--reason" in server.mistake("drain", "node1", "--now")

    server.bursar("drain", "node1", "--now", "--reason", "coolant leak")
    first, second = server.wait_for(job, "running", runs=2)["runs"]
    assert (first["stop"]["cause"], first["stop"]["note"]) == ("administrator", "coolant leak")
    assert (first["refunded"], first["charged_gpu_seconds"]) == (True, 0)
    assert (second["nodes"], second["refunded"]) == (["node2"], False)


def test_a_planned_drain_takes_only_short_work_and_then_drains(server):
    planned = server.json("drain", "node1", "--by", "1h", "--reason", "new driver")
    assert planned["state"] == "up"
    assert abs(datetime.fromisoformat(planned["drain"]["by"]) - datetime.now(UTC) - timedelta(hours=1)).seconds < 60

    long = server.submit("--min-runtime", "2h", sh="sleep 600")
    short = server.submit("--min-runtime", "1s", "--grace", "1s", sh="sleep 600")
    server.wait_for(short, "running")
    assert server.job(long)["state"] == "queued"

    soon = datetime.now(UTC) + timedelta(seconds=3)
    assert server.api("POST", "/v1/nodes/node1/drain", {"by": soon.isoformat()}).status == 200
    wait_until(lambda: node(server, "node1")["state"] == "drained", "the drain to fall due")
    assert server.job(short)["runs"][0]["stop"]["cause"] == "drain"
    assert server.job(long)["runs"] == []


def test_mistakes_and_people_without_rights_change_nothing(server, ana):
    assert "bursar nodes" in server.mistake("drain", "node1", "node9")
    assert "has passed" in server.mistake("drain", "node1", "--by", "2020-01-01 18:00")
    assert "--by" in server.mistake("drain", "node1", "--by", "teatime")
    assert "either" in server.mistake("drain", "node1", "--by", "1h", "--now", "--reason", "both")
    assert "cluster" in server.mistake("nodes", "--cluster", "elsewhere")
    assert "administrator" in server.mistake("drain", "node1", user=ana)
    assert "administrator" in server.mistake("undrain", "node1", user=ana)
    assert server.json("nodes", user=ana)[0]["drain"] is None
