"""Reports and what-ifs over days of history: a simulated schedule, written into a stopped server's store."""

import csv
import json
import random
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

BUDGETS = "budget,share\nlanguage,60%\nlanguage/eval,1\nlanguage/pretrain,2\nvision,40%\n"
LEAVES = ("language/eval", "language/pretrain", "vision")
HOUR = 3600
DAYS = 6
GRACE = 30


def busy_jobs():
    """About twice the work that four nodes can do."""
    choose = random.Random(1)
    for number in range(1, 601):
        budget = choose.choice(LEAVES)
        yield {
            "job": number,
            "user": f"{budget[-1]}{choose.randrange(2)}",
            "budget": budget,
            "submit": (number - 1) * DAYS * 24 * HOUR // 600,
            "nodes": 1,
            "gpus_per_node": choose.choice((1, 2, 4, 8)),
            "duration": choose.randrange(600, 8 * HOUR),
            "min_runtime": choose.choice((0, HOUR, HOUR, HOUR)),
            "grace": GRACE,
            "give_up": 6 * HOUR,
        }


def insert(db, table, **values):
    for _, name, kind, required, default, _ in db.execute(f"PRAGMA table_info({table})").fetchall():
        if required and default is None:
            values.setdefault(name, "" if kind == "TEXT" else 0)
    db.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})", [*values.values()])


def store_job(db, job, runs, budget, start):
    def at(second):
        return (start + min(int(second), DAYS * 24 * HOUR)) * 1000

    gpus, funded = job["gpus_per_node"], job["min_runtime"] > 0
    whose = {"person": job["user"], "budget": budget, "gpus": gpus, "cluster": "main"}
    for number, run in enumerate(runs, 1):
        stop = {"stop_at": at(run["stop"]), "stop_cause": "owed_budget"} if run["outcome"] == "preempted" else {}
        times = {"started": 1, "started_at": at(run["start"]), "ended_at": at(run["end"])}
        charge = {"funded": funded, "rate": 1000 * gpus * funded}
        insert(db, "runs", job=job["job"], number=number, nodes="[]", devices="[]", **whose, **times, **charge, **stop)
    end = job["submit"] + job["give_up"]
    if runs:
        end = runs[-1]["end"] if runs[-1]["outcome"] == "completed" else DAYS * 24 * HOUR
    times = {"submitted_at": at(job["submit"]), "eligible_at": at(job["submit"]), "ended_at": at(end)}
    times["started_at"] = at(runs[0]["start"]) if runs else None
    terms = {"nodes": 1, "clusters": "[]", "min_runtime": job["min_runtime"] * 1000, "grace": GRACE * 1000, "resume": 1}
    insert(db, "jobs", id=job["job"], state="completed", hold="none", runs=len(runs), **whose, **times, **terms)


@pytest.fixture
def past(serve, sandbox):
    """The server, the scores of its past, and a function from days into that past to a time."""
    jobs = list(busy_jobs())
    sandbox.write("lab/nodes.csv", "node,gpus\n" + "".join(f"n{node},8\n" for node in range(4)))
    sandbox.write("lab/budgets.csv", BUDGETS)
    sandbox.write("lab/jobs.csv", "\n".join(",".join(map(str, row)) for row in [jobs[0], *map(dict.values, jobs)]))
    scores = sandbox.bursar("simulate", "lab", "--until", f"{DAYS}d", "--warmup", "1d", "--json").json()
    runs = list(csv.DictReader((sandbox.home() / "lab-schedule/runs.csv").read_text().splitlines()))

    server = serve(budgets=BUDGETS, nodes=4)
    server.wait_for(server.submit("--budget", "vision", "--gpus", "0", "--", "true"), "completed")
    server.stop()
    start = (int(time.time()) // HOUR - DAYS * 24) * HOUR
    with closing(sqlite3.connect(server.state / "bursar.db")) as db, db:
        ids = {json.loads(text)["path"]: key for key, text in db.execute("SELECT id, definition FROM budgets")}
        for table in ("jobs", "runs"):
            db.execute(f"DELETE FROM {table}")
        for table in ("share_steps", "share_links", "capacity_steps"):
            db.execute(f"UPDATE {table} SET since = since - ?", [(DAYS + 1) * 24 * HOUR * 1000])
        for job in jobs:
            store_job(db, job, [run for run in runs if run["job"] == str(job["job"])], ids[job["budget"]], start)

    def day(days):
        return datetime.fromtimestamp(start + days * 24 * HOUR, UTC).isoformat()

    return server.start(), scores["policies"]["bursar"], day


def test_a_report_agrees_with_the_simulators_scores_and_adds_up(past):
    server, scores, day = past

    def report(first, last):
        return {row["budget"]: row for row in server.json("report", "--from", day(first), "--to", day(last))["rows"]}

    whole = report(1, DAYS)
    for budget in LEAVES:
        assert round(whole[budget]["owed_gpu_seconds"] / HOUR, 1) == scores["budgets"][budget]["owed_hours"]
        assert round(whole[budget]["received_gpu_seconds"] / HOUR, 1) == scores["budgets"][budget]["used_hours"]
    assert whole["vision"]["allotted_gpu_seconds"] == pytest.approx(0.4 * 32 * (DAYS - 1) * 24 * HOUR)

    in_service = 32 * (DAYS - 1) * 24 * HOUR
    free, received, lost = (
        whole["language"][f"{amount}_gpu_seconds"] + whole["vision"][f"{amount}_gpu_seconds"]
        for amount in ("free", "received", "lost")
    )
    assert lost > 0
    assert round((free + received) / in_service, 4) == scores["occupancy"]
    assert (free + received - lost) / in_service == pytest.approx(scores["goodput"], abs=1e-4)

    early, late = report(1, 3.25), report(3.25, DAYS)
    for field, amount in whole["language"].items():
        if field.endswith("_gpu_seconds") or field == "preemptions":
            assert early["language"][field] + late["language"][field] == pytest.approx(amount)


def test_a_whatif_resembles_the_past_and_follows_the_shares(past):
    server, _, _ = past
    received = {row["budget"]: row["received_gpu_seconds"] for row in server.json("report", "--from", "14d")["rows"]}
    answer = server.json("budget", "whatif", "--set", "language/pretrain=28%", "--replay", "14d")
    budgets = {each["budget"]: each for each in answer["budgets"]}
    assert answer["jobs"] == 600
    for budget in LEAVES:
        assert budgets[budget]["before"]["received_gpu_seconds"] == pytest.approx(received[budget], rel=0.1)

    loser, gainer = budgets["language/pretrain"], budgets["language/eval"]
    assert loser["gain_gpu_seconds"] < -100 * HOUR
    assert gainer["gain_gpu_seconds"] > 100 * HOUR
    assert loser["after"]["wait_p90_seconds"] > loser["before"]["wait_p90_seconds"]
    # Its p90 is that of the jobs that gave up, before and after.
    assert gainer["after"]["wait_p50_seconds"] < gainer["before"]["wait_p50_seconds"] / 2
    assert server.json("budget", "whatif", "--set", "vision=1%", "--replay", "1d")["jobs"] < 200
