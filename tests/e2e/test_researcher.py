"""A researcher's day, beside a colleague, their manager and someone with no rights."""

import shutil

import pytest

from harness import REPOSITORY, run_page
from harness.users import unix_user

UNTIL_TOLD = "while [ ! -e {gate} ]; do sleep 0.05; done"


@pytest.fixture
def lab(serve, ana, ben, cleo):
    """ana and ben spend language's budgets, and cleo manages them."""
    rows = [f"language,3,{cleo},{ana} {ben}", "language/pretrain,1,,", "language/eval,1,,", f"vision,1,,{cleo}"]
    return serve(budgets="\n".join(["budget,share,managers,members", *rows]))


@pytest.fixture
def stranger():
    return unix_user("dev")


def fill(server, user):
    """Holds every GPU until the file that it returns is made."""
    gate = server.sandbox.folder / "gate"
    server.wait_for(
        server.submit("--budget", "vision", "--gpus", 8, sh=UNTIL_TOLD.format(gate=gate), user=user), "running"
    )
    return gate


def test_the_guide_runs_as_written(serve, receiver, mailbox, ana):
    server = serve(config=f"webhooks: {{allow: [{receiver.url}]}}\n{mailbox.config}")
    shutil.copytree(REPOSITORY / "examples", server.sandbox.home(ana) / "examples")
    results = run_page("docs/researchers.md", server, user=ana, replace={"https://chat.example": receiver.url})
    told = "".join(result.out for result in results)
    assert "failed: exit code 3" in mailbox.mails(2)[1][1]["Subject"]
    assert "failed: exit code 3" in receiver.posts(2)[1]["text"]
    for text in ("done: y =", "Nothing was submitted", "I have GPU 0", "estimated to start", "sweep[5]"):
        assert text in told
    for text in ("time limit 1d12h", "resuming from step 2", "label.study", "Removed 1 folder"):
        assert text in told


def test_an_update_keeps_a_jobs_age_and_only_a_manager_puts_one_first(lab, ana, ben, cleo):
    gate = fill(lab, cleo)
    whole = ("--gpus", 8, "--budget", "language/pretrain")
    older, newer = (lab.submit(*whole, sh="true", user=ana) for _ in range(2))
    his = lab.submit("--gpus", 8, "--budget", "language/eval", sh="true", user=ben)
    submitted = lab.job(his)["submitted_at"]

    def queue():
        return [job["id"] for job in lab.json("jobs", "--state", "queued", "--order", "queue")]

    told = lab.bursar("update", his, "--budget", "language/pretrain", "--min-runtime", "30m", user=ben).out
    assert told == f"Job {his}: budget language/pretrain, minimum runtime 30m, priority 0.\n"
    assert lab.job(his)["submitted_at"] == submitted
    assert f"bursar update {newer} --priority 1" in lab.bursar("why", newer, user=ana).out
    lab.bursar("update", newer, "--priority", 1, user=ana)
    assert [job for job in queue() if job != his] == [newer, older]

    assert "manager" in lab.mistake("update", his, "--first", user=ben)
    assert "vision" in lab.mistake("update", his, "--budget", "vision", user=ben)
    assert "8h" in lab.mistake("update", his, "--min-runtime", "9h", user=ben)
    assert "put first" in lab.bursar("update", his, "--first", user=cleo).out
    assert queue() == [his, newer, older]

    gate.touch()
    ended = lab.json("wait", older, newer, his)
    assert [job["id"] for job in sorted(ended, key=lambda job: job["started_at"].rstrip("Z"))] == [his, newer, older]
    assert "queued" in lab.mistake("update", his, "--priority", 2, user=ben)


def test_a_sweep_with_retries_and_the_jobs_that_come_after_it(lab, ana):
    spend = ("--budget", "language/eval")
    flaky = 'echo "$BURSAR_ARRAY_INDEX $RATE" >> tries; [ "$BURSAR_ARRAY_INDEX.$BURSAR_RUN" != 1.1 ]'
    sweep = lab.submit(*spend, "--array", "0-2%1", "--retries", 1, "--env", "RATE=0.1", sh=flaky, user=ana)
    summary = lab.submit(
        *spend, "--after-ok", sweep, sh="cat tries; while [ ! -e go ]; do sleep 0.05; done; exit 5", user=ana
    )
    cleanup = lab.submit(*spend, "--after", summary, sh="true", user=ana)
    publish = lab.submit(*spend, "--after-ok", f"{sweep},{summary}", sh="true", user=ana)

    assert [job["retries_used"] for job in lab.json("wait", sweep, user=ana)] == [0, 1, 0]
    lab.sandbox.write("go", "", ana)
    assert lab.bursar("wait", summary, user=ana, check=False).code == 5
    assert sorted(lab.bursar("logs", summary, user=ana).out.splitlines()) == ["0 0.1", "1 0.1", "1 0.1", "2 0.1"]
    lab.bursar("wait", cleanup, user=ana)
    never = lab.bursar("wait", publish, user=ana, check=False)
    assert (never.code, lab.job(publish)["runs"]) == (1, [])
    assert f"job {summary}" in never.err


def test_cancel_takes_an_arrays_id_for_all_its_jobs(lab, ana, cleo):
    fill(lab, cleo)
    array = lab.submit("--budget", "language/eval", "--array", "1-4", sh="true", user=ana)
    lab.bursar("cancel", "--only", array, user=ana)
    assert len(lab.json("jobs", "--array", array)) == 3
    assert lab.bursar("cancel", array, user=ana).out == f"Cancelled 3 jobs of the array {array}.\n"
    assert lab.json("jobs", "--mine", user=ana) == []


def test_someone_with_no_rights_sees_the_queue_and_changes_nothing(lab, ana, cleo, stranger):
    fill(lab, cleo)
    job = lab.submit("--budget", "language/eval", sh="echo private", user=ana)
    before = lab.job(job)
    for words in (
        ("submit", "--", "true"),
        ("submit", "--budget", "language/eval", "--", "true"),
        ("submit", "--budget", "language/eval", "--free", "--", "true"),
        ("submit", "--budget", "language/eval", "--dry-run", "--", "true"),
        ("run", "--budget", "vision", "--", "true"),
        ("update", job, "--priority", 5),
        ("update", job, "--first"),
        ("cancel", job),
        ("logs", job),
        ("logs", "-f", job),
    ):
        lab.mistake(*words, user=stranger)
    assert lab.job(job) == before
    assert len(lab.json("jobs", "--all", user=stranger)) == 2
    assert f"Job {job} is waiting" in lab.bursar("why", job, user=stranger).out
    assert "private" not in lab.bursar("show", job, "--json", user=stranger).out
