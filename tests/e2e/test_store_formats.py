"""Every format that the store has ever had still opens. samples/make-sample writes the sample of a new one."""

import sqlite3
from contextlib import closing

import pytest

from harness import REPOSITORY, Server

FORMATS = sorted(int(folder.name) for folder in (REPOSITORY / "src/store/migrations").iterdir())


def layout_of(server):
    with closing(sqlite3.connect(server.state / "bursar.db")) as db:
        query = "SELECT m.name, c.name, c.type FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"
        return set(db.execute(query))


@pytest.mark.parametrize("number", FORMATS)
def test_a_stored_sample_of_each_format_opens(serve, sandbox, number):
    server = Server(sandbox, gpus=1)
    server.state.mkdir()
    with closing(sqlite3.connect(server.state / "bursar.db")) as db:
        db.executescript((REPOSITORY / f"tests/e2e/samples/store-format-{number}.sql").read_text())
    server.start()
    assert layout_of(server) == layout_of(serve()), "a released migration was edited: add a new one instead"

    jobs = {job["name"]: job for job in server.json("jobs", "--all")}
    assert (jobs["train"]["state"], jobs["train"]["budget"], jobs["train"]["run_count"]) == ("completed", "lab/a", 2)
    assert server.job(jobs["train"]["id"])["runs"][0]["stop"]["for_job"] == jobs["rival"]["id"]
    assert (jobs["rival"]["exit_code"], jobs["waiting"]["state"]) == (3, "queued")
    assert "a deadline" in server.bursar("budget", "history").out
    assert server.bursar("run", "--budget", "b", "--", "echo", "new").out == "new\n"
    server.bursar("verify")
