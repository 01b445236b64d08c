"""The dashboard's files and the routes that feed it, without a browser."""

import http.client
import re

from harness import run_page, wait_until
from harness.api import connect_as


def started(server, job):
    return wait_until(lambda: (run := server.job(job)["run"]) and run["started"] and run, f"job {job} to start")


def test_its_files_need_no_token_but_its_data_does(serve):
    server = serve(listen=True)
    page = server.tcp("GET", "/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assets = re.findall(r'(?:src|href)="(.*?)"', page.text)
    assert [server.tcp("GET", f"/{asset}").status for asset in assets] == [200, 200, 200]
    assert server.tcp("GET", "/", headers={"If-None-Match": page.headers["ETag"]}).status == 304
    assert server.tcp("GET", "/assets/nothing.js").status == 404
    assert {server.tcp("GET", f"/v1/{route}").status for route in ("events", "timeline", "demand")} == {401}


def test_mistakes_name_their_fix(server):
    assert "--listen" in server.mistake("dashboard")
    for target, status, words in [
        ("timeline?cluster=mars", 404, "no cluster"),
        ("timeline?from=soon", 400, "from"),
        ("demand?from=2020-01-02T00:00:00Z&to=2020-01-01T00:00:00Z", 400, "swap"),
        ("demand?points=0", 400, "from 1 to 2000"),
    ]:
        reply = server.api("GET", f"/v1/{target}")
        assert (reply.status, words in reply.json()["detail"]) == (status, True), reply


def test_the_stream_tells_of_a_change_and_nothing_about_it(server):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = connect_as(server.socket)
    connection.request("GET", "/v1/events")
    events = connection.getresponse()

    def next_revision():
        event = b"".join(events.readline() for _ in range(3)).decode()
        return int(re.fullmatch(r'event: change\ndata: \{"revision":(\d+)\}\n\n', event)[1])

    first = next_revision()
    server.submit(sh="true")
    assert next_revision() > first
    connection.close()


def test_the_revision_moves_with_a_change(server):
    first = server.api("GET", "/v1/revision").json()["revision"]
    server.submit(sh="true")
    wait_until(lambda: server.api("GET", "/v1/revision").json()["revision"] > first, "a later revision")


def test_the_status_says_how_far_the_servers_zone_is_from_utc(serve):
    server = serve(env={"TZ": "Europe/Berlin"})
    assert server.json("status")["utc_offsets"] == {"CET": 3600, "CEST": 7200}


def test_a_planned_drain_is_on_the_timeline_with_its_reason(serve):
    server = serve(nodes=2)
    server.bursar("drain", "node2", "--by", "3d", "--reason", "new firmware")
    outages = server.api("GET", "/v1/timeline").json()["outages"]
    assert [(each["node"], each["reason"]) for each in outages] == [("node2", "new firmware")]
    assert outages[0]["from"] == server.api("GET", "/v1/nodes/node2").json()["drain"]["by"]


def test_the_timeline_has_runs_preemptions_bookings_and_drains(serve):
    server = serve(nodes=3, budgets="budget,share\nlanguage,1\nvision,1\n")
    spare = server.json("nodes")[2]["name"]
    server.bursar("drain", spare, "--reason", "a fan")
    free = server.submit("--budget", "vision", "--free", "--nodes", 2, "--gpus", 8, sh="sleep 600")
    started(server, free)
    funded = server.submit("--budget", "vision", "--name", "first", "--gpus", 2, sh="sleep 600")
    run = started(server, funded)
    gang = server.submit("--budget", "language", "--nodes", 2, "--gpus", 8, sh="true")
    booking = wait_until(lambda: server.job(gang)["booking"], "a booking")

    timeline = server.api("GET", "/v1/timeline").json()
    runs = {each["job"]: each for each in timeline["runs"]}
    assert (runs[free]["funded"], runs[free]["gpus"], runs[free]["stop"]["cause"]) == (False, 16, "funded_job")
    assert runs[free]["stop"]["for"] == {key: runs[funded][key] for key in ("job", "name", "person", "budget")}
    assert (runs[funded]["name"], runs[funded]["ended_at"]) == ("first", None)
    assert (runs[funded]["nodes"], runs[funded]["devices"]) == (run["nodes"], run["devices"])
    assert [(each["job"], each["start_by"]) for each in timeline["bookings"]] == [(gang, booking["start_by"])]
    assert [(each["node"], each["reason"], each["to"]) for each in timeline["outages"]] == [(spare, "a fan", None)]

    latest = server.api("GET", f"/v1/timeline?from={timeline['to']}").json()
    assert [each["job"] for each in latest["runs"]] == [funded]


def test_demand_counts_held_and_queued_gpus_across_a_restart(server):
    def last_step():
        demand = server.api("GET", "/v1/demand").json()
        return [demand[series][-1:] for series in ("funded", "free", "queued", "in_service")]

    server.wait_for(server.submit("--gpus", 6, sh="sleep 600"), "running")
    server.submit("--gpus", 1, "--free", sh="sleep 600")
    waiting = server.submit("--gpus", 4, "--free", sh="true")
    wait_until(lambda: last_step() == [[6], [1], [4], [8]], "the queue to be sampled")

    server.restart()
    server.bursar("cancel", waiting)
    wait_until(lambda: last_step() == [[6], [1], [0], [8]], "the queue to be empty")


def test_the_commands_of_its_page_print_links(serve):
    server = serve(listen=True)
    links = [result.out for result in run_page("docs/dashboard.md", server)]
    codes = [re.fullmatch(rf"{server.url}/#sign-in=(\S+)\n", link)[1] for link in links]
    sessions = [server.tcp("POST", "/v1/sessions", {"code": code}).json() for code in codes]
    assert [session["read_only"] for session in sessions] == [False, True]
