"""A job from its submission to its end: changes, arrays, dependencies, retries and limits."""

from concurrent.futures import ThreadPoolExecutor

BUDGETS = "budget,share,managers,members\nlab,1,,\nlab/a,1,{manager},{members}\nlab/b,1,,\n"


def until_file(name):
    return f"while [ ! -e {name} ]; do sleep 0.05; done"


def ids(server, *filters, **options):
    return [job["id"] for job in server.json("jobs", *filters, **options)]


def test_a_job_keeps_its_name_environment_output_and_exit_code(server):
    job = server.submit(
        "--name", "größe", "--env", "RATE=0.1", "--gpus", 2, sh="echo $RATE $CUDA_VISIBLE_DEVICES; exit 7"
    )
    assert server.bursar("wait", job, check=False).code == 7
    shown = server.json("show", job)
    assert (shown["name"], shown["state"], shown["exit_code"], len(shown["runs"])) == ("größe", "failed", 7, 1)
    assert server.bursar("logs", job).out == "0.1 0,1\n"
    assert "already failed" in server.mistake("cancel", job)
    assert "no job 99" in server.mistake("show", 99)


def test_preemption_is_not_failure(serve):
    """train exits 0 on the signal and resumes, so eval runs once, after its second run."""
    server = serve(gpus=1, budgets="budget,share\na,1\nb,1\n")
    script = 'trap "echo saved; exit 0" TERM; echo run $BURSAR_RUN; [ $BURSAR_RUN = 2 ] || { sleep 600 & wait; }'
    train = server.submit("--budget", "a", "--min-runtime", "1s", sh=script)
    evaluation = server.submit("--budget", "a", "--after-ok", train, sh="echo evaluated")
    waiting = server.spawn("wait", train)
    server.wait_for_log(train, "run 1")

    rival = server.submit("--budget", "b", "--debug", sh=until_file("done"))
    server.wait_for(rival, "running")
    assert (server.job(train)["state"], server.job(evaluation)["waiting"]["cause"]) == ("queued", "dependency")
    assert waiting.poll() is None

    server.sandbox.write("done", "")
    assert waiting.wait(60) == 0
    first, second = server.job(train)["runs"]
    assert (first["ending"], first["stop"]["for_job"], second["ending"]) == ("stopped", rival, "exited")
    assert server.job(train)["retries_used"] == 0
    assert len(server.wait_for(evaluation, "completed")["runs"]) == 1
    assert server.bursar("logs", train).out.splitlines() == ["run 1", "saved", "run 2"]
    server.bursar("verify")


def test_a_job_that_may_not_resume_ends_when_it_is_preempted(serve):
    server = serve(gpus=1)
    job = server.submit("--free", "--no-resume", sh="echo began; exec sleep 600")
    server.wait_for_log(job, "began")
    server.submit(sh="true")
    assert server.wait_for(job, "failed")["end_cause"] == "not_resumed"


def test_an_update_keeps_the_jobs_age_and_only_a_manager_puts_one_first(serve, ana, ben, cleo):
    server = serve(gpus=1, budgets=BUDGETS.format(manager=cleo, members=f"{ana} {ben}"))
    blocker = server.submit("--budget", "b", sh=until_file("go"))
    server.wait_for(blocker, "running")
    older = server.submit("--budget", "a", sh="true", user=ana)
    # As large as the older one will be, since a smaller job would go round it.
    younger, urgent = (server.submit("--budget", "a", "--min-runtime", "2h", sh="true", user=ana) for _ in range(2))
    colleagues = server.submit("--budget", "a", sh="true", user=ben)
    age = server.job(older)["submitted_at"]

    changed = server.json("update", older, "--min-runtime", "2h", "--name", "renamed", user=ana)
    assert (changed["min_runtime_seconds"], changed["name"], changed["submitted_at"]) == (7200, "renamed", age)
    server.bursar("update", urgent, "--priority", 5, user=ana)
    assert "only a manager" in server.mistake("update", colleagues, "--first", user=ben)
    server.bursar("update", colleagues, "--first", user=cleo)
    assert "8h" in server.mistake("update", older, "--min-runtime", "9h", user=ana)
    assert "only its time limit" in server.mistake("update", blocker, "--priority", 1)

    server.restart()
    server.sandbox.write("go", "")
    started = {job["id"]: job["started_at"] for job in server.json("wait", older, younger, urgent, colleagues)}
    assert sorted(started, key=started.get) == [colleagues, urgent, older, younger]


def test_an_array_runs_each_index_once_and_within_its_limit(server):
    array = server.submit("--array", "0-8:2%2", sh=f"echo $BURSAR_ARRAY_INDEX >> indices; {until_file('go')}")
    after = server.submit("--after-ok", array, sh="sort indices")
    server.wait_for(array + 1, "running")
    server.restart()
    assert ids(server, "--state", "running") == [array, array + 1]
    assert server.job(array + 2)["waiting"]["cause"] == "array_limit"

    server.sandbox.write("go", "")
    server.bursar("wait", after)
    assert server.bursar("logs", after).out.split() == ["0", "2", "4", "6", "8"]


def test_cancelling_an_array_ends_all_of_it(server):
    array = server.submit("--array", "1-5%1", sh="exec sleep 600")
    server.wait_for(array, "running")
    server.bursar("cancel", array)
    server.wait_for(array, "cancelled")
    assert [job["run_count"] for job in server.json("jobs", "--state", "cancelled")] == [1, 0, 0, 0, 0]


def test_a_failure_cancels_the_chain_that_needed_success_and_releases_the_rest(server):
    first = server.submit(sh=f"{until_file('go')}; exit 1")
    second = server.submit("--after-ok", first, sh="true")
    third = server.submit("--after-ok", second, sh="true")
    cleanup = server.submit("--after", third, sh="true")
    server.restart()
    server.sandbox.write("go", "")
    server.wait_for(cleanup, "completed")
    for job in map(server.job, (second, third)):
        assert (job["state"], job["end_cause"], job["runs"]) == ("cancelled", "dependency", [])
    assert "would never run" in server.mistake("submit", "--after-ok", first, "--", "true")
    assert "no job 99" in server.mistake("submit", "--after", 99, "--", "true")


def test_retries_are_spent_on_failures(server):
    mends = server.submit("--retries", 5, sh="[ $BURSAR_RUN = 3 ]")
    hopeless = server.submit("--retries", 1, sh="exit 4")
    assert server.wait_for(mends, "completed")["retries_used"] == 2
    assert [run["exit_code"] for run in server.wait_for(hopeless, "failed")["runs"]] == [4, 4]


def test_a_time_limit_ends_the_job_and_spends_no_retry(server):
    job = server.wait_for(server.submit("--time-limit", "300ms", "--retries", 2, sh="exec sleep 600"), "failed")
    assert (job["end_cause"], len(job["runs"])) == ("time_limit", 1)
    assert job["runtime_seconds"] >= 0.3


def test_listings_filter_and_come_in_pages(serve, ana):
    server = serve(gpus=1, budgets="budget,share\nlab,1\nlab/a,1\nlab/b,1\nother,1\n")
    done = server.submit("--budget", "other", "--name", "warm-up", sh="true")
    server.bursar("wait", done)
    running = server.submit("--budget", "a", "--name", "train", sh="exec sleep 600", user=ana)
    server.wait_for(running, "running")
    sweep = server.submit("--budget", "b", "--name", "sweep", "--array", "1-1200", sh="true")
    swept = list(range(sweep, sweep + 1200))

    assert ids(server, "--mine", user=ana) == ids(server, "--all", "--user", ana) == [running]
    assert ids(server, "--state", "completed") == ids(server, "--all", "--name", "warm") == [done]
    assert ids(server, "--budget", "lab", "--limit", 2) == [running, sweep]
    assert ids(server, "--all", "--order", "newest", "--limit", 2) == swept[:-3:-1]
    assert ids(server, "--all", "--budget", "other") == [done]
    assert ids(server, "--all", "--name", "%") == []
    assert "is not a state" in server.mistake("jobs", "--state", "sleeping")

    for query, expected in (("order=queue", [running, *swept]), ("all", [done, running, *swept])):
        seen, after = [], ""
        while after is not None:
            page = server.api("GET", f"/v1/jobs?{query}&limit=601&after={after}").json()
            assert len(page["items"]) <= 601
            seen, after = seen + [job["id"] for job in page["items"]], page["next"]
        assert seen == expected


def test_one_idempotency_key_makes_one_job(server, ana):
    def post(command="true", **options):
        return server.api("POST", "/v1/jobs", {"command": [command]}, headers={"Idempotency-Key": "k"}, **options)

    with ThreadPoolExecutor(4) as pool:
        (job,) = set(pool.map(lambda _: post().json()["id"], range(8)))
    server.restart()
    assert post().json()["id"] == job
    assert post("false").status == 422
    assert ids(server, "--all") == [job]
    assert post(user=ana).json()["id"] != job


def test_limits_refuse_a_submission_whole(serve, ana):
    server = serve(config="jobs:\n  max_array_size: 4\n  max_per_person: 5\n")
    assert "at most 4 jobs" in server.mistake("submit", "--array", "0-2000000000", "--", "true")
    server.submit("--array", "1-4%1", sh="exec sleep 600")
    assert "may have 5" in server.mistake("submit", "--array", "1-2", "--", "true")
    assert len(ids(server, "--all")) == 4
    server.submit("--array", "1-2", sh="true", user=ana)
