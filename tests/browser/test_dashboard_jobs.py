"""Jobs as the dashboard shows them, live, in a real browser."""

from selenium.webdriver.common.keys import Keys

from harness import wait_until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b></script><script>alert(2)</script>"
LOG = "[aria-label=Log] pre"


def test_a_job_is_followed_from_queued_to_preempted(lab, tab, ben, cleo):
    first = lab.submit("--gpus", 8, sh="sleep 600", user=cleo)
    lab.wait_for(first, "running")
    tab.sign_in(lab, user=ben)
    tab.click("Queue")
    tab.sees("Nobody is waiting")
    tab.script("window.neverReloaded = true")

    options = ["--name", "sweep", "--budget", "language/eval", "--gpus", 8, "--free"]
    job = lab.submit(*options, sh='echo "epoch $BURSAR_RUN"; sleep 600', user=ben)
    tab.sees("idle GPUs", within="tbody")
    tab.click(f"{job} sweep")
    tab.sees("queued", within="main > header")
    tab.sees("idle GPUs", within="[aria-label=Why]")

    lab.bursar("cancel", first, user=cleo)
    tab.sees("running", within="main > header")
    tab.sees("epoch 1", within=LOG)

    owner = lab.submit("--gpus", 8, sh="sleep 600", user=cleo)
    tab.sees("preempted", within="[aria-label=Runs]")
    tab.sees(f"job {owner}", within="[aria-label=Runs]")
    tab.sees("queued", within="main > header")

    lab.bursar("cancel", owner, user=cleo)
    tab.sees("epoch 1\nepoch 2", within=LOG)

    tab.click("Show on the timeline")
    for _ in ("the first job", "the free run"):
        tab.press("//canvas", "n")
    tab.sees("preempted: funded job", within=".tooltip")
    tab.press("//canvas", Keys.ENTER)
    tab.sees("sweep", within="h1")
    assert tab.script("return window.neverReloaded")


def test_names_and_logs_full_of_html_stay_text(lab, tab, cleo):
    running = lab.submit("--name", MARKUP, "--gpus", 8, "--", "sh", "-c", f"echo '{MARKUP}'; sleep 600", user=cleo)
    lab.submit("--name", MARKUP, sh="true", user=cleo)
    lab.wait_for(running, "running")
    tab.sign_in(lab, user=cleo)

    for page, places in [("queue", ["tbody"]), ("jobs", ["tbody"]), (f"jobs/{running}", ["h1", LOG])]:
        tab.open(page)
        for place in places:
            tab.sees(MARKUP, within=place)
        assert tab.texts("main img, main b, main script") == []

    tab.open("timeline")
    tab.press("//canvas", "n")
    tab.sees(MARKUP, within=".tooltip")
    assert tab.texts("main img, main b, main script") == []


def test_the_queue_is_in_the_schedulers_order_and_can_be_narrowed(lab, tab, ben, cleo):
    lab.wait_for(lab.submit("--gpus", 8, sh="sleep 600", user=cleo), "running")
    lab.submit("--name", "spare", "--free", sh="true", user=cleo)
    lab.submit("--name", "more", sh="true", user=cleo)
    lab.submit("--name", "owed", "--budget", "language/eval", sh="true", user=ben)
    tab.sign_in(lab, user=ben)
    tab.click("Queue")
    wait_until(lambda: tab.texts(".job-link bdi") == ["owed", "more", "spare"], "the queue")
    tab.sees("estimated", within="tbody")

    tab.click("Only mine")
    wait_until(lambda: tab.texts(".job-link bdi") == ["owed"], "one person's jobs")
    tab.chromium.refresh()
    wait_until(lambda: tab.texts(".job-link bdi") == ["owed"], "the same view from its address")


def test_only_its_owner_reads_a_jobs_log_or_cancels_it(lab, tab, ben, cleo):
    job = lab.submit(sh="echo $((6 * 7))-secret; sleep 600", user=cleo)
    lab.wait_for_log(job, "42-secret")
    tab.sign_in(lab, user=ben)
    tab.open(f"jobs/{job}")
    tab.sees("This log is private")
    assert "secret" not in tab.text()
    assert "Cancel job" not in tab.text()

    tab.sign_in(lab, user=cleo)
    tab.open(f"jobs/{job}")
    tab.sees("42-secret", within=LOG)
    tab.click("Cancel job")
    tab.click("Cancel the job")
    tab.sees("cancelled", within="main > header")
