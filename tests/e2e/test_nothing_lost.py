"""Crashes, a full disk, a lost store, backups, and what `bursar verify` finds."""

import os
import resource
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from harness import Server, is_alive, run_page, wait_until
from harness.crashes import every_job_runs_once_through_crashes

UNTIL_GO = "echo $$ >> launches; while [ ! -e go ]; do sleep 0.05; done"


def start_waiting_job(server, *options, then="true"):
    job = server.submit(*options, sh=f"{UNTIL_GO}; {then}")
    wait_until(lambda: server.job(job)["started_at"] and launches(server), "the job to start")
    return job


def launches(server):
    path = server.sandbox.home() / "launches"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def seconds_held(run):
    return (datetime.fromisoformat(run["ended_at"]) - datetime.fromisoformat(run["started_at"])).total_seconds()


def wait_for_health(server, status):
    wait_until(lambda: server.api("GET", "/healthz").status == status, f"/healthz to answer {status}")


def test_after_kill_9_a_job_is_found_with_its_exit_code_launched_once_and_charged_once(server):
    job = start_waiting_job(server, "--gpus", 8, then="echo finished; exit 3")
    protected_until = server.job(job)["run"]["protected_until"]
    server.restart()
    assert server.job(job)["state"] == "running"

    server.kill()
    server.sandbox.write("go", "")
    (pid,) = launches(server)
    wait_until(lambda: not is_alive(pid), "the job to end while there is no server")
    server.start()
    assert server.bursar("wait", job, check=False).code == 3
    server.restart()

    (run,) = server.job(job)["runs"]
    (budget,) = server.json("budget", "list")
    assert (launches(server), run["protected_until"]) == ([pid], protected_until)
    assert budget["used_gpu_seconds"] == run["charged_gpu_seconds"] == pytest.approx(8 * seconds_held(run))
    assert server.bursar("logs", job).out == "finished\n"
    assert "the ledger adds up" in server.bursar("verify").out


def test_every_acknowledged_job_runs_once_through_random_kills(server):
    every_job_runs_once_through_crashes(server, kills=15)


def test_a_cancellation_outlives_the_server(server):
    job = server.submit("--grace", "1s", sh="trap '' TERM; echo deaf; sleep 600")
    server.wait_for_log(job, "deaf")
    server.bursar("cancel", job)
    server.restart()
    assert server.wait_for(job, "cancelled")["exit_code"] == 137


def test_a_full_disk_refuses_new_work_stops_no_job_and_mends_by_itself(server):
    job = start_waiting_job(server)
    # The kernel now fails each write that would grow the store's log.
    size = (server.state / "bursar.db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    refused = server.api("POST", "/v1/jobs", {"command": ["true"]})
    assert (refused.status, server.api("GET", "/healthz").status) == (503, 503)
    assert "the store is failing" in refused.json()["detail"]
    assert "Trouble with the store" in server.bursar("status").out
    assert [each["state"] for each in server.json("jobs")] == ["running"]
    server.sandbox.write("go", "")
    wait_until(lambda: not is_alive(launches(server)[0]), "the job to end while the disk is full")

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for_health(server, 200)
    assert len(server.wait_for(job, "completed")["runs"]) == 1
    assert server.submit(sh="true") == job + 1
    server.bursar("verify")


@pytest.mark.parametrize("crash", [False, True])
def test_a_full_disk_never_prevents_a_cancel(server, ana, crash):
    running = start_waiting_job(server, "--gpus", 8)
    queued = server.submit("--array", "1-3", sh="echo $$ >> launches")
    size = (server.state / "bursar.db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    assert server.api("POST", f"/v1/jobs/{running}/cancel", {}, user=ana).status == 403
    assert "Cancelled 3 jobs" in server.bursar("cancel", queued).out
    server.bursar("cancel", running, "--reason", "it fills the disk")
    wait_until(lambda: not is_alive(launches(server)[0]), "the job to stop while the disk is full")
    assert server.api("GET", "/healthz").status == 503

    if crash:
        server.restart()
    else:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_for_health(server, 200)
    assert server.wait_for(running, "cancelled")["note"] == "it fills the disk"
    assert [each["state"] for each in server.json("jobs", "--all")] == ["cancelled"] * 4
    assert len(launches(server)) == 1
    server.bursar("verify")


def test_a_store_that_goes_missing_is_waited_for(server):
    job = start_waiting_job(server)
    store, away = server.state / "bursar.db", server.state / "away"
    store.rename(away)
    wait_for_health(server, 503)
    assert server.api("POST", "/v1/jobs", {"command": ["true"]}).status == 503
    assert not store.exists()

    away.rename(store)
    wait_for_health(server, 200)
    server.sandbox.write("go", "")
    server.wait_for(job, "completed")
    assert len(launches(server)) == 1


def test_a_deleted_store_is_restored_from_a_backup_taken_online(serve):
    server = serve(budgets="budget,share\nvision,3\nspeech,1\n")
    done = server.submit("--budget", "speech", "--name", 'it\'s "done"', sh="echo kept")
    server.bursar("wait", done)
    running = start_waiting_job(server, "--budget", "vision", "--gpus", 8)
    queued = server.submit("--budget", "vision", sh="true")
    backup = server.sandbox.home() / server.bursar("backup").out.strip()
    assert backup.stat().st_mode & 0o777 == 0o600
    assert server.json("verify", backup)["jobs"] == 3
    unsaved = server.submit("--budget", "vision", sh="true")
    before = server.job(done)
    assert "replaces nothing" in server.mistake("backup", backup)
    assert "replaces none" in server.mistake("restore", backup, "--state", server.state)

    (server.state / "bursar.db").unlink()
    wait_for_health(server, 503)
    server.bursar("restore", backup, "--state", server.state)
    wait_for_health(server, 200)

    assert (server.job(done), server.bursar("logs", done).out) == (before, "kept\n")
    server.sandbox.write("go", "")
    server.bursar("wait", running, queued)
    assert len(launches(server)) == 1
    assert server.submit("--budget", "vision", sh="true") > unsaved, "it would take over another job's checkpoints"
    server.bursar("verify")


def test_a_backup_of_several_chunks_arrives_whole_and_in_order_every_time(server):
    server.stop()
    with closing(sqlite3.connect(server.state / "bursar.db")) as db, db:
        db.execute("INSERT INTO facts VALUES ('ballast', hex(randomblob(1500000)))")
    server.start()
    for number in range(20):
        with closing(sqlite3.connect(server.sandbox.home() / server.json("backup", number)["file"])) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def lose_store(server):
    for file in server.state.glob("bursar.db*"):
        file.unlink()


def test_a_store_that_is_missing_emptied_or_another_is_refused(serve):
    server, other = serve(), serve()
    server.submit(sh="true")
    other.stop()
    server.kill()
    store, log = server.state / "bursar.db", server.state / "bursar.db-wal"
    assert "another store" in server.mistake("serve", *server.flags, "--database", f"sqlite:{other.state}/bursar.db")
    assert f"a store in {store}" in server.mistake("serve", *server.flags, "--database", "sqlite:typo.db")
    assert "holds a store" in server.mistake("serve", *server.flags, "--new-store")
    server.start().submit(sh="true")
    server.kill()

    store.write_bytes(b"")
    assert "is empty" in server.mistake("serve", *server.flags)
    assert log.stat().st_size > 0
    lose_store(server)
    assert "is missing" in server.mistake("serve", *server.flags)
    assert not store.exists()


def test_a_state_folder_of_format_1_expects_its_store_too(sandbox):
    server = Server(sandbox)
    server.state.mkdir()
    (server.state / "bursar.lock").touch()
    for _ in range(2):
        assert "is missing" in server.mistake("serve", *server.flags)


def test_a_new_store_in_an_old_state_folder_reuses_no_id(server):
    old = server.submit(sh="echo old")
    server.bursar("wait", old)
    server.stop()
    lose_store(server)
    server.flags.append("--new-store")
    server.start()
    assert server.bursar("run", "--", "printenv", "BURSAR_JOB_ID").out == f"{old + 1}\n"


def restore(server, backup):
    server.stop()
    lose_store(server)
    server.bursar("restore", backup, "--state", server.state)
    server.start()


def test_after_a_restore_no_job_runs_again_by_itself_or_beside_itself(server):
    finishes = start_waiting_job(server, "--gpus", 8)
    fails = server.submit("--after", finishes, sh="echo fails >> ran; exit 3")
    cancelled = server.submit("--after", finishes, sh="echo cancelled >> ran")
    runs = server.submit("--after", fails, sh="echo runs >> ran; sleep 600")
    server.bursar("backup", "b.db")
    server.bursar("cancel", cancelled)
    server.sandbox.write("go", "")
    ran = server.sandbox.home() / "ran"
    wait_until(lambda: ran.exists() and "runs" in ran.read_text(), "the last job to start")

    for _ in range(2):
        restore(server, "b.db")
        server.restart()
        ends = [(server.job(job)["state"], server.job(job)["exit_code"]) for job in (finishes, fails, cancelled)]
        assert ends == [("completed", 0), ("failed", 3), ("cancelled", None)]
        assert f"bursar release {runs}" in server.bursar("why", runs).out
    server.bursar("release", runs)
    wait_until(lambda: "still going" in (server.job(runs)["note"] or ""), "it to be kept from starting")
    assert (ran.read_text().split(), len(launches(server))) == (["fails", "runs"], 1)
    server.bursar("verify")


def test_a_restore_in_another_state_folder_holds_every_job_until_it_is_released(server):
    running = start_waiting_job(server, "--gpus", 8)
    queued = server.submit(sh="true")
    server.bursar("backup", "b.db")
    elsewhere = Server(server.sandbox)
    server.bursar("restore", "b.db", "--state", elsewhere.state)
    elsewhere.start()
    for job in (running, queued):
        assert elsewhere.wait_for(job, "queued")["waiting"]["cause"] == "restored"
    elsewhere.bursar("release", queued)
    elsewhere.wait_for(queued, "completed")
    assert len(launches(server)) == 1


def test_no_id_is_given_twice_after_restores_or_a_cut_log(server):
    def submit_array():
        return server.api("POST", "/v1/jobs", {"command": ["sleep", "600"], "gpus": 8, "array": "1-500"}).json()["ids"]

    ids = submit_array()
    server.bursar("backup", "b.db")
    for _ in range(2):
        restore(server, "b.db")
        ids += submit_array()
    server.stop()
    server.start()
    ids += submit_array()
    server.kill()
    os.truncate(server.state / "bursar.db-wal", 100)
    server.start()
    ids += submit_array()
    assert ids == sorted(set(ids))


def test_only_a_store_is_backed_up_verified_or_restored(server, ana):
    text = server.sandbox.write("notes.txt", "not a database, " * 100)
    for command in (["verify", text], ["restore", text, "--state", "new"], ["backup", "--state", "nowhere"]):
        assert "cannot read the store" in server.mistake(*command)
    assert "administrator" in server.mistake("backup", user=ana)
    assert list(server.sandbox.home(ana).iterdir()) == []


DAMAGE = {
    "DELETE FROM runs WHERE job = 1": "job 1 has more or fewer runs",
    "DELETE FROM jobs WHERE id = 2": "belong to no job",
    "DELETE FROM environments": "job 1 has lost its command",
    "UPDATE runs SET ended_at = ended_at + 1 WHERE job = 2": "job 2 has a runtime that is not the sum",
    "UPDATE runs SET funded = 0": "is charged for a free run",
    "UPDATE runs SET stop_at = started_at, stop_cause = 'owed_budget'": "preempted inside its minimum runtime",
    "UPDATE runs SET ended_at = ended_at + 60000": "jobs 1 and 2 both had GPU 0",
    "UPDATE runs SET ended_at = ended_at + 60000, devices = '[]'": "runs held 16 GPUs of the 8",
}


def test_verify_finds_each_kind_of_damage(server):
    server.bursar("wait", *(server.submit("--gpus", 8, sh="sleep 0.01") for _ in range(2)))
    good, damaged = server.sandbox.home() / "good.db", server.sandbox.home() / "damaged.db"
    server.bursar("backup", good, "--state", server.state)
    (time,) = server.json("verify", good)["clusters"]
    held = sum(8 * seconds_held(server.job(job)["runs"][0]) for job in (1, 2))
    assert time["funded_gpu_seconds"] == time["charged_gpu_seconds"] == pytest.approx(held)
    assert time["idle_gpu_seconds"] == pytest.approx(time["capacity_gpu_seconds"] - held)

    for statement, fault in DAMAGE.items():
        shutil.copy(good, damaged)
        with closing(sqlite3.connect(damaged)) as db, db:
            db.execute(statement)
        found = server.bursar("verify", damaged, check=False)
        assert (found.code, fault in found.out) == (1, True), (statement, found)

    with closing(sqlite3.connect(server.state / "bursar.db")) as db, db:
        db.execute("UPDATE runs SET rate = 2 * rate")
    assert "by the ledger, and" in server.bursar("verify", check=False).out


def test_a_free_run_that_is_preempted_as_it_starts_is_no_fault(server):
    server.bursar("run", "--min-runtime", 0, "--", "sleep", 0.01)
    server.bursar("backup", "copy.db")
    with closing(sqlite3.connect(server.sandbox.home() / "copy.db")) as db, db:
        db.execute("UPDATE runs SET stop_at = started_at - 2, stop_cause = 'funded_job'")
    assert server.json("verify", "copy.db")["ok"]


def test_the_commands_of_the_storage_page_run(server):
    run_page("docs/storage.md", server)
