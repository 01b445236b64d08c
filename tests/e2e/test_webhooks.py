"""A job's webhook, delivered to a receiver that the test runs on loopback."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import wait_until


class Receiver(ThreadingHTTPServer):
    """Keeps what it is sent, and answers with each of `statuses` in turn, and then 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.statuses = []

    def events(self, count):
        wait_until(lambda: len(self.received) >= count, f"{count} webhooks")
        return [message["event"] for _, message in self.received]


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def receiver():
    with Receiver() as made:
        threading.Thread(target=made.serve_forever, args=(0.02,), daemon=True).start()
        yield made
        made.shutdown()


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
    receiver.statuses = [503, 200, 307]
    server.submit("--webhook", f"{receiver.url}/hooks/secret", sh="true")
    wait_until(lambda: "it answered 307" in server.bursar("status").out, "the operator to be told")
    assert receiver.events(3) == ["started", "started", "ended"]
    assert {path for path, _ in receiver.received} == {"/hooks/secret"}
    assert "secret" not in server.bursar("status").out + server.log()
