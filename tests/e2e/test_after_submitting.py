"""What a researcher can do to a job once it is submitted: change it, hold it, and find it again."""

import csv
import io
import time
from datetime import UTC, datetime, timedelta

import pytest

from harness import wait_until

# Saves on the signal, and ends in its second run.
RESUMES = """trap 'echo saved >$BURSAR_CHECKPOINT_DIR/state; exit 1' TERM
cat $BURSAR_CHECKPOINT_DIR/state && exit; echo up; sleep 600 & wait"""


def causes(server, array):
    return [job["waiting"] and job["waiting"]["cause"] for job in server.json("jobs", "--array", array)]


@pytest.mark.parametrize("server_is", ["up", "down"])
def test_a_running_jobs_time_limit_can_be_extended(server, ana, server_is):
    work = "while [ ! -e gate ]; do sleep 0.1; done"
    job = server.submit("--time-limit", "6s", "--grace", "1s", sh=work, user=ana)
    wait_until(lambda: server.job(job)["started_at"], "the job to start")
    assert "time limit 12h6s" in server.bursar("update", job, "--time-limit", "+12h", user=ana).out
    witness = server.submit("--time-limit", "7s", sh="trap 'touch gate' TERM; sleep 600 & wait", user=ana)
    if server_is == "down":
        wait_until(lambda: server.job(witness)["started_at"], "the witness to start")
        server.kill()
        wait_until((server.sandbox.home(ana) / "gate").exists, "a later time limit to pass")
        server.start()
    assert server.wait_for(job, "completed")["run_count"] == 1


def test_a_running_jobs_time_limit_can_be_given_or_cut_but_nothing_else_changed(server, ana, ben):
    job = server.submit(sh="echo up; sleep 600", user=ana)
    server.wait_for_log(job, "up")
    assert "no time limit to extend" in server.mistake("update", job, "--time-limit", "+1h", user=ana)
    assert "has no unit" in server.mistake("update", job, "--time-limit", "+12", user=ana)
    assert "only its owner" in server.mistake("update", job, "--time-limit", "1h", user=ben)
    assert "only its time limit" in server.mistake("update", job, "--time-limit", "1h", "--priority", 1, user=ana)
    assert "already run for" in server.mistake("update", job, "--time-limit", "1ms", user=ana)
    server.bursar("update", job, "--time-limit", "1h", user=ana)
    server.restart()

    def cut():
        soon = {"time_limit_seconds": server.job(job)["runtime_seconds"] + 1}
        return server.api("PATCH", f"/v1/jobs/{job}", soon, ana).status == 200

    wait_until(cut, "a limit that has not passed yet")
    assert server.wait_for(job, "failed")["end_cause"] == "time_limit"
    assert "resubmit" in server.mistake("update", job, "--time-limit", "+1h", user=ana)


def test_an_arrays_id_means_all_its_jobs_in_an_update(server, ana):
    array = server.submit("--array", "0-3", "--gpus", 8, "--time-limit", "2h", sh="sleep 600", user=ana)
    server.wait_for(array, "running")

    def terms():
        return [(job["priority"], job["time_limit_seconds"] / 3600) for job in server.json("jobs", "--array", array)]

    told = server.bursar("update", array, "--priority", -5, "--time-limit", "+1h", user=ana)
    assert told.out.startswith(f"4 jobs of the array {array}")
    assert "1 running job" in told.err
    server.bursar("update", array + 2, "--priority", -7, user=ana)
    server.bursar("update", array, "--only", "--time-limit", "+1h", user=ana)
    assert "8h" in server.mistake("update", array, "--min-runtime", "9h", "--time-limit", "10h", user=ana)
    server.restart()
    assert terms() == [(0, 4), (-5, 3), (-7, 3), (-5, 3)]


def test_dependencies_can_be_replaced_but_never_by_a_circle(server, ana):
    first, spare = (server.submit("--hold", sh="true", user=ana) for _ in range(2))
    middle = server.submit("--after-ok", f"{first},{spare}", sh="true", user=ana)
    array = server.submit("--array", "1-2", "--after", middle, sh="true", user=ana)
    assert f"after success of {first}" in server.bursar("update", middle, "--after-ok", first, user=ana).out
    for other in (first, array, array + 1):
        assert "wait for itself" in server.mistake("update", first, "--after", other, user=ana)
    assert f"by the id {array}" in server.mistake("update", array + 1, "--no-dependencies", user=ana)
    server.restart()

    server.bursar("cancel", spare, user=ana)
    assert "would never run" in server.mistake("update", middle, "--after-ok", spare, user=ana)
    server.bursar("update", array, "--no-dependencies", user=ana)
    server.bursar("wait", array)
    assert server.job(middle)["waiting"] == {"cause": "dependency", "job": first, "until": None}
    server.bursar("release", first, user=ana)
    server.wait_for(middle, "completed")


def test_a_job_that_has_run_waits_for_a_dependency_too(server, ana):
    job = server.submit(sh=RESUMES, user=ana)
    needed = server.submit("--hold", sh="false", user=ana)
    server.wait_for_log(job, "up")
    server.bursar("hold", job, user=ana)
    server.wait_for(job, "queued")
    server.bursar("update", job, "--after-ok", needed, user=ana)
    server.restart()
    server.bursar("release", job, user=ana)
    assert server.job(job)["waiting"]["cause"] == "dependency"
    server.bursar("release", needed, user=ana)
    assert (server.wait_for(job, "cancelled")["end_cause"], server.job(job)["run_count"]) == ("dependency", 1)


def test_holding_a_running_job_stops_it_as_a_preemption_would(server, ana, ben):
    job = server.submit(sh=RESUMES, user=ana)
    server.wait_for_log(job, "up")
    assert "only its owner" in server.mistake("hold", job, user=ben)
    assert server.bursar("hold", job, user=ana).out == f"Held job {job}, which is stopping.\n"
    server.wait_for(job, "queued")
    server.restart()
    held = server.job(job)
    assert (held["waiting"]["cause"], held["held_by"], held["retries_used"]) == ("held", ana.name, 0)
    assert f"bursar release {job}" in server.bursar("why", job, user=ana).out
    server.bursar("release", job, user=ana)
    assert server.wait_for(job, "completed")["run_count"] == 2
    assert server.bursar("logs", job, user=ana).out.endswith("saved\n")

    once = server.submit("--no-resume", sh="sleep 600", user=ana)
    server.wait_for(once, "running")
    assert "--no-resume" in server.mistake("hold", once, user=ana)


def test_only_an_administrator_lifts_an_administrators_hold(server, ana):
    job = server.submit("--hold", sh="true", user=ana)
    server.bursar("hold", job)
    server.bursar("hold", job, user=ana)
    assert "held by root" in server.mistake("release", job, user=ana)
    server.bursar("release", job)
    server.wait_for(job, "completed")


def test_a_held_job_leaves_its_place_in_an_array_to_the_next(server, ana):
    array = server.submit("--hold", "--array", "0-2%1", sh="exec sleep 600", user=ana)
    assert causes(server, array) == ["held"] * 3
    assert server.bursar("release", array, user=ana).out == f"Released 3 jobs of the array {array}.\n"
    server.wait_for(array, "running")
    server.bursar("hold", "--only", array, user=ana)
    server.wait_for(array + 1, "running")
    server.bursar("release", array, user=ana)
    for _ in range(2):
        assert causes(server, array) == ["array_limit", None, "array_limit"]
        server.restart()
    server.bursar("hold", array, user=ana)
    wait_until(lambda: causes(server, array) == ["held"] * 3, "all to be held")


def test_a_job_begins_no_sooner_than_it_asks(server, ana):
    late = server.submit("--begin", "tomorrow 9:00", sh="true", user=ana)
    soon = server.submit("--begin", "2s", sh="true", user=ana)
    server.restart()
    done = server.wait_for(soon, "completed")
    assert datetime.fromisoformat(done["started_at"]) >= datetime.fromisoformat(done["begin_at"])
    waiting = server.job(late)["waiting"]
    assert (waiting["cause"], waiting["until"][10:]) == ("begin", "T09:00:00Z")
    assert "asked to begin" in server.bursar("why", late, user=ana).out
    assert "free to start now" in server.bursar("submit", "--dry-run", "--begin", "3h", "--", "true", user=ana).err
    server.bursar("update", late, "--begin", "now", user=ana)
    server.wait_for(late, "completed")


def test_a_scripts_hold_and_begin_are_kept(server, ana):
    def submitted(line):
        server.sandbox.write("job.sh", f"#!/bin/sh\n#SBATCH {line}\ntrue\n", ana)
        return server.job(server.submit("job.sh", user=ana))

    assert submitted("-H")["waiting"]["cause"] == "held"
    begin = datetime.fromisoformat(submitted("--begin=now+1day")["waiting"]["until"])
    assert abs(begin - datetime.now(UTC) - timedelta(days=1)) < timedelta(minutes=5)
    server.wait_for(submitted("--begin=now")["id"], "completed")


def test_jobs_are_found_by_label_name_and_date_and_printed_as_csv(server, ana):
    def found(*filters):
        return [int(job) for job in server.bursar("jobs", "-q", *filters, user=ana).out.split()]

    old = server.submit("--name", "=cmd|x", "--label", "study=a,b", "--label", "lr=-0.1", sh="true", user=ana)
    server.bursar("wait", old)
    between = datetime.now(UTC).isoformat(timespec="milliseconds")
    time.sleep(0.01)  # The two clocks may round differently.
    new = server.submit("--hold", "--name", "eval", "--label", "study=@c", sh="true", user=ana)
    assert (found("--label", "study"), found("-a", "--label", "study")) == ([new], [old, new])
    assert (found("-a", "--label", "study=a,b", "--label", "lr"), found("-a", "--label", "study=a")) == ([old], [])
    assert (found("--since", between), found("--until", between), found("--since", "1h", "--name", "ev")) == (
        [new],
        [old],
        [new],
    )
    assert "lr=-0.1 study=a,b" in server.bursar("show", old).out

    rows = list(csv.DictReader(io.StringIO(server.bursar("jobs", "--all", "--csv").out)))
    assert [[row[key] for key in ("name", "state", "exit_code", "label.study", "label.lr")] for row in rows] == [
        ["'=cmd|x", "completed", "0", "a,b", "-0.1"],
        ["eval", "queued", "", "'@c", ""],
    ]
    for label, told in {"study": "KEY=VALUE", "a b=c": "no key for a label", "a=" + "x" * 2000: "1024 bytes"}.items():
        assert told in server.mistake("submit", "--label", label, "--", "true")


def test_a_job_records_its_folders_commit_and_whether_the_tree_was_clean(server, ana):
    def state(*options):
        job = server.job(server.submit("--hold", *options, sh="true", user=ana))
        return job["git_commit"], job["git_clean"]

    server.sandbox.write("train.py", "1", ana)
    make = "mkdir -p code/src; mv train.py code; cd code; git init -q; git add .; git -c user.name=a -c user.email=a@b"
    make += " commit -qm one; touch notes; git rev-parse HEAD"
    commit = server.sandbox.run("sh", "-c", make, user=ana).out.strip()
    assert (state(), state("--chdir", "code/src")) == ((None, None), (commit, True))
    server.sandbox.write("code/train.py", "2", ana)
    assert state("--chdir", "code") == (commit, False)
    assert f"{commit}, with uncommitted changes" in server.bursar("show", 3, user=ana).out
