"""A job's webhook, delivered to a receiver that the test runs on loopback."""

import signal
import threading

import pytest

from harness import wait_until


@pytest.fixture
def server(serve, receiver):
    return serve(config=f"webhooks:\n  allow: [{receiver.url}/hooks]\n")


def test_it_tells_of_each_start_stop_and_the_end_in_order(server, receiver, ana):
    work = 'echo up; [ "$BURSAR_RUN" = 2 ] || sleep 600'
    hook = ("--webhook", f"{receiver.url}/hooks/ana?key=k1")
    job = server.submit("--gpus", 8, "--free", *hook, sh=work, user=ana, env={"SECRET": "hunter2"})
    server.wait_for_log(job, "up")
    funded = server.submit(sh="true")
    assert receiver.events(4) == ["started", "stopped", "started", "ended"]
    assert {path for path, _ in receiver.received} == {"/hooks/ana?key=k1"}
    _, stopped, resumed, ended = (message for _, message in receiver.received)
    assert (stopped["run"]["stop"]["for_job"], resumed["run"]["number"]) == (funded, 2)
    assert (ended["job"]["id"], ended["job"]["exit_code"], ended["text"]) == (job, 0, f"Job {job} completed.")
    assert "hunter2" not in str(receiver.received)
    assert "k1" not in server.bursar("jobs", "--all", "--json").out


def test_only_addresses_that_the_administrator_allows_are_accepted(server, receiver):
    for path in (
        "",
        "/other",
        "/hooks-not",
        "/hooks/../other",
        "/hooks/%2e%2e/other",
        "/hooks/..%2fother",
        "/hooks/a b",
    ):
        assert "webhooks.allow" in server.mistake("submit", "--webhook", receiver.url + path, "--", "true")
    for url in (receiver.url.replace("http", "https"), receiver.url.replace("//", "//name@"), "hooks"):
        assert "webhooks.allow" in server.mistake("submit", "--webhook", f"{url}/hooks", "--", "true")
    assert (server.json("jobs", "--all"), receiver.received) == ([], [])


def test_none_is_allowed_until_the_configuration_says_so(serve, receiver):
    server = serve(config="webhooks: {}\n")
    submit = ("submit", "--webhook", receiver.url, "--", "true")
    assert "administrator" in server.mistake(*submit)
    server.config_file.write_text(f"webhooks:\n  allow: [{receiver.url}]\n")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.bursar(*submit, check=False).code == 0, "the reload")
    assert receiver.events(2) == ["started", "ended"]


def test_a_failure_is_tried_again_but_a_redirect_is_not_followed(server, receiver):
    statuses = [503, 200, 307]
    receiver.answer = lambda _path: statuses.pop(0)
    server.submit("--webhook", f"{receiver.url}/hooks/secret", sh="true")
    wait_until(lambda: "it answered 307" in server.bursar("status").out, "the operator to be told")
    assert receiver.events(3) == ["started", "started", "ended"]
    assert {path for path, _ in receiver.received} == {"/hooks/secret"}
    assert "secret" not in server.bursar("status").out + server.log()


def test_its_text_gives_the_cause_and_nothing_that_a_user_wrote(server, receiver, ana):
    job = server.submit("--name", "<!here>", "--webhook", f"{receiver.url}/hooks", sh="sleep 600", user=ana)
    receiver.events(1)
    server.bursar("cancel", job, "--reason", "<!channel> sign in at evil.example", user=ana)
    server.submit("--webhook", f"{receiver.url}/hooks/failing", sh="exit 3", user=ana)
    texts = [post["text"] for post in receiver.posts(3, "/hooks")]
    assert texts == [f"Job {job} started run 1.", f"Job {job} is stopping. Cancelled.", f"Job {job} was cancelled."]
    assert receiver.posts(2, "/failing")[1]["text"] == f"Job {job + 1} failed: exit code 3."


def test_an_address_that_hangs_or_fails_delays_no_other_and_gets_its_posts_in_the_end(server, receiver, ana, ben):
    mended = threading.Event()

    def answer(path):
        if path.endswith("/hanging"):
            mended.wait(60)
        return 500 if path.endswith("/failing") and not mended.is_set() else 200

    receiver.answer = answer
    for name in ("hanging", "failing"):
        server.bursar("wait", server.submit("--webhook", f"{receiver.url}/hooks/{name}", sh="true", user=ben))
    for user in (ana, ben):
        server.submit("--webhook", f"{receiver.url}/hooks/{user}", sh="true", user=user)
        assert receiver.events(2, user.name) == ["started", "ended"]
    assert {*receiver.events(1, "/hanging"), *receiver.events(1, "/failing")} == {"started"}
    mended.set()
    for path in ("/hanging", "/failing"):
        wait_until(lambda: "ended" in receiver.events(1, path), "the posts that waited")  # noqa: B023


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_loses_no_post(server, receiver, ana, how):
    receiver.answer = lambda _path: 503
    array = server.submit("--array", "1-5", "--webhook", f"{receiver.url}/hooks", sh="true", user=ana)
    server.bursar("wait", array)
    server.stop(how)
    receiver.answer = lambda _path: 200
    server.start()

    def ended():
        return sorted(post["job"]["id"] for post in receiver.posts(1) if post["event"] == "ended")

    wait_until(lambda: len(ended()) == 5, "every end")
    assert ended() == list(range(array, array + 5))
