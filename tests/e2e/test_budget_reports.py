"""`bursar report` and `bursar budget whatif`, over what real jobs did."""

import csv
import io
from datetime import datetime

import pytest

from harness import wait_until

NO_DEBUG_LANE = "policy: {debug_min_runtime: 0s}\n"
AMOUNTS = ("allotted", "owed", "received", "free", "lost")


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def held(run):
    return run["gpus"] * (seconds(run["ended_at"]) - seconds(run["started_at"]))


def rows_of(server, *words, key="budget", **options):
    return {row[key]: row for row in server.json("report", *words, **options)["rows"]}


def test_a_report_equals_the_ledger(serve, ana, ben, cleo):
    server = serve(
        budgets="budget,share\nlanguage,75%\nlanguage/eval,1\nlanguage/pretrain,2\nvision,25%\n",
        config="price: {gpu_hour: 3600, currency: EUR}\n",
    )
    jobs = [
        server.submit("--budget", "pretrain", "--gpus", "3", "--", "sleep", "0.3", user=ana),
        server.submit("--budget", "pretrain", "--gpus", "1", "--", "sleep", "0.2", user=ben),
        server.submit("--budget", "eval", "--gpus", "2", "--", "sleep", "0.1", user=ben),
        server.submit("--budget", "vision", "--gpus", "2", "--free", "--", "sleep", "0.1", user=ben),
    ]
    runs = [server.wait_for(job, "completed")["runs"][0] for job in jobs]
    charges = [run["charged_gpu_seconds"] for run in runs]

    report = server.json("report", user=cleo)
    rows = {row["budget"]: row for row in report["rows"]}
    ledger = {each["budget"]: each["used_gpu_seconds"] for each in server.json("budget", "list")}
    assert {path: row["received_gpu_seconds"] for path, row in rows.items()} == ledger
    assert ledger["language"] == pytest.approx(sum(charges))
    assert rows["vision"]["free_gpu_seconds"] == pytest.approx(held(runs[3]), abs=0.001)
    assert rows["vision"]["owed_gpu_seconds"] == 0
    assert 0 < rows["language/eval"]["owed_gpu_seconds"] <= rows["language/eval"]["allotted_gpu_seconds"]
    assert (report["total"]["cost"], report["currency"]) == (pytest.approx(sum(charges), abs=0.006), "EUR")

    people = rows_of(server, "--by", "person", "--to", report["to"], key="person")
    assert people[ana.name]["received_gpu_seconds"] == charges[0]
    for amount in AMOUNTS:
        field = f"{amount}_gpu_seconds"
        assert sum(row[field] for row in people.values()) == pytest.approx(report["total"][field])
    bens = rows_of(server, "--person", ben, "--budget", "language")
    assert {path: row["received_gpu_seconds"] for path, row in bens.items()} == pytest.approx(
        {"language": charges[1] + charges[2], "language/eval": charges[2], "language/pretrain": charges[1]}
    )

    during = rows_of(server, "--from", runs[0]["started_at"], "--to", runs[0]["ended_at"], "--price", "0")
    assert during["vision"]["allotted_gpu_seconds"] == pytest.approx(2 * charges[0] / 3)
    assert during["language"]["cost"] == 0
    assert server.json("report", "--month", "2001-12")["total"]["allotted_gpu_seconds"] == 0
    assert "COST EUR" in server.bursar("report").out

    series = server.api("GET", "/v1/budgets/series?budget=language&points=5").json()
    assert sum(point["received_gpu_seconds"] for point in series["points"]) == pytest.approx(ledger["language"])


def test_a_change_of_share_is_never_retroactive(serve):
    server = serve(budgets="budget,share\na,50%\nb,50%\n")
    period = ("--to", server.json("report")["to"])
    before = rows_of(server, *period)
    server.bursar("budget", "set", "a", "--share", "75%", "--rebalance")
    assert rows_of(server, *period) == before

    after = rows_of(server, "--from", server.json("budget", "history")[0]["made_at"])
    assert after["a"]["allotted_gpu_seconds"] == pytest.approx(3 * after["b"]["allotted_gpu_seconds"])


def test_grace_and_restart_are_lost_to_preemption(serve):
    server = serve(budgets="budget,share\na,1\nb,1\n")
    once = "[ $BURSAR_RUN = 2 ] || { trap '' TERM; echo deaf; sleep 600; }"
    victim = server.submit("--budget", "a", "--gpus", "8", "--free", "--grace", "0.3s", sh=once)
    server.wait_for_log(victim, "deaf")
    server.submit("--budget", "b", "--", "true")
    first, second = server.wait_for(victim, "completed")["runs"]

    row = rows_of(server)["a"]
    grace = 8 * (seconds(first["ended_at"]) - seconds(first["stop"]["at"]))
    assert row["preemptions"] == 1
    assert row["lost_gpu_seconds"] == pytest.approx(grace + held(second), abs=0.001)
    assert row["free_gpu_seconds"] == pytest.approx(held(first) + held(second), abs=0.001)


def test_a_job_that_is_held_back_is_owed_nothing(serve):
    server = serve(budgets="budget,share\na,1\nb,1\n")
    first = server.submit("--budget", "a", "--", "sleep", "600")
    second = server.submit("--budget", "b", "--after", first, "--", "true")
    server.wait_for(first, "running")
    waiting = server.json("report")["to"]
    server.bursar("cancel", first)
    server.wait_for(second, "completed")
    assert rows_of(server, "--to", waiting)["b"]["owed_gpu_seconds"] == 0
    assert rows_of(server)["b"]["owed_gpu_seconds"] > 0


def test_nor_is_anything_owed_for_the_time_that_a_job_is_held_later(serve):
    server = serve(budgets="budget,share\na,1\nb,1\n")
    server.wait_for(server.submit("--budget", "a", "--gpus", 8, sh="sleep 600"), "running")
    job = server.submit("--budget", "b", sh="true")

    def now():
        return server.json("report")["to"]

    def owed(*period):
        return rows_of(server, *period)["b"]["owed_gpu_seconds"]

    server.bursar("hold", job)
    held_at = now()
    server.restart()
    assert owed("--from", held_at) == 0
    released_at = now()
    server.bursar("release", job)
    assert (owed("--to", held_at) > 0, owed("--from", held_at, "--to", released_at)) == (True, 0)
    assert owed("--from", released_at) > 0


def test_csv_has_the_same_figures_and_no_formulas(serve):
    names = ["+1", "-2+3", '=HYPERLINK("x";"y")', "@SUM(A1)"]
    server = serve(budgets='budget,share\n+1,1\n-2+3,1\n"=HYPERLINK(""x"";""y"")",1\n@SUM(A1),1\n')
    job = server.wait_for(server.submit("--budget", "@SUM(A1)", "--", "sleep", "0.1"), "completed")

    rows = list(csv.DictReader(io.StringIO(server.bursar("report", "--csv").out)))
    assert [row["budget"] for row in rows] == [f"'{name}" for name in names]
    assert float(rows[-1]["received_gpu_hours"]) * 3600 == pytest.approx(
        job["runs"][0]["charged_gpu_seconds"], abs=1e-5
    )

    exported = server.bursar("budget", "export").out
    assert [row["budget"] for row in csv.DictReader(io.StringIO(exported))] == [f"'{name}" for name in names]
    assert server.bursar("budget", "apply", "-", stdin=exported).out == "Nothing differs.\n"


def test_mistakes_in_a_report_or_a_whatif(serve):
    server = serve(budgets="budget,share\nvision,1\n")
    assert "did you mean 'vision'" in server.mistake("report", "--budget", "visoin")
    assert "no cluster 'north'" in server.mistake("report", "--cluster", "north")
    assert "must begin before" in server.mistake("report", "--from", "1h", "--to", "2h")
    assert "day/month or month/day" in server.mistake("report", "--from", "03/04/2026")
    assert "2026-03" in server.mistake("report", "--month", "March")
    assert "did you mean 'vision'" in server.mistake("budget", "whatif", "--set", "visoin=2")
    assert "has no share" in server.mistake("budget", "whatif", "--set", "vision")
    assert "up to 92d" in server.mistake("budget", "whatif", "--set", "vision=2", "--replay", "400d")
    assert "nothing to replay" in server.bursar("budget", "whatif", "--set", "vision=2").out


def test_a_whatif_shows_who_gains_and_changes_nothing(serve, cleo):
    server = serve(budgets="budget,share\na,1\nb,1\n", config=NO_DEBUG_LANE)
    for budget in "ab":
        terms = ("--budget", budget, "--min-runtime", "1s", "--grace", "0s")
        server.bursar("submit", *terms, "--array", "1-8", "--", "sleep", "600")

    def with_a_gain():
        answer = server.json("budget", "whatif", "--set", "b=75%", "--replay", "14d", user=cleo)
        return answer if answer["budgets"][1]["gain_gpu_seconds"] > 0 else None

    answer = wait_until(with_a_gain, "enough history for b to gain")
    a, b = answer["budgets"]
    assert answer["jobs"] == 16
    assert [each["text"] for each in answer["differences"]] == ["a: share 1 -> 25%", "b: share 1 -> 75%"]
    assert (b["before"]["fraction"], b["after"]["fraction"]) == (0.5, 0.75)
    assert a["gain_gpu_seconds"] == -b["gain_gpu_seconds"]
    assert [each["share"] for each in server.json("budget", "list")] == [1, 1]

    plan = server.sandbox.write("plan.csv", "budget,share\na,1\nb,3\n")
    table = server.bursar("budget", "whatif", "--file", plan, user=cleo).out
    assert all(text in table for text in ("50% -> 75%", "gains", "loses"))
    same = server.json("budget", "whatif", "--set", "a=1")
    assert all(each["before"] == each["after"] for each in same["budgets"])
