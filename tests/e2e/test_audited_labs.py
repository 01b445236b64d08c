"""The simulator's schedules pass an audit that shares no code with it, and keep their bookings."""

import json
import re

import pytest

from harness import REPOSITORY

BENCH = REPOSITORY / "bench"


@pytest.fixture
def lab(sandbox, tmp_path):
    sandbox.run(BENCH / "make-lab", tmp_path / "lab", "--seed", 5, "--nodes", 24, "--days", 10, "--checkpoints")
    return tmp_path / "lab"


def test_every_policy_passes_the_audit_with_the_same_scores(sandbox, programs, lab):
    policies = ("--policies", "bursar", "fairshare", "priority", "quota", "slurm")
    result = sandbox.run(
        BENCH / "suite", "--no-labs", "--trace", lab, 10, *policies, env={"BURSAR_BUILD": str(programs)}
    )
    assert "| Score | bursar | fairshare | priority | quota | slurm |" in result.out


def test_knowing_of_saves_loses_less_work(sandbox, programs, lab):
    options = ("--no-labs", "--trace", lab, 10, "--policies", "bursar", "--checkpoints")
    table = sandbox.run(BENCH / "suite", *options, env={"BURSAR_BUILD": str(programs)}).out
    seeing, blind = map(float, re.search(r"`unsaved_work` \| (\S+) \| (\S+) \|", table).groups())
    assert 0 < seeing < 0.75 * blind


def test_the_policy_never_reads_a_duration(sandbox, lab, tmp_path):
    """Making every job that outlasts the simulation longer still changes no decision."""
    sandbox.bursar("simulate", lab, "--until", "1d", "--warmup", "0", "--out", tmp_path / "before")
    header, *jobs = [line.split(",") for line in (lab / "jobs.csv").read_text().splitlines()]
    duration = header.index("duration")
    longer = [job for job in jobs if int(job[duration]) > 86400]
    for job in longer:
        job[duration] = str(int(job[duration]) * 7)
    (lab / "jobs.csv").write_text("".join(",".join(row) + "\n" for row in (header, *jobs)))
    sandbox.bursar("simulate", lab, "--until", "1d", "--warmup", "0", "--out", tmp_path / "after")

    runs = (tmp_path / "before/runs.csv").read_text()
    assert any(f"\n{job[0]}," in runs for job in longer)
    assert runs == (tmp_path / "after/runs.csv").read_text()
    assert json.loads((tmp_path / "after/scores.json").read_text())["violations"] == 0
