"""The protocol itself, and the limits on what one caller can cost."""

import contextlib
import http.client
import json
import socket

import pytest

from harness import Server, wait_until
from harness.api import connect_as

ME = b"GET /v1/me HTTP/1.1\r\nHost: bursar\r\n\r\n"


def read_answer(stream):
    answer = http.client.HTTPResponse(stream)
    answer.begin()
    return answer.status, answer.read()


def exchange(server, request):
    with connect_as(server.socket) as stream:
        stream.sendall(request)
        return read_answer(stream)


def read_to_end(stream):
    return b"".join(iter(lambda: stream.recv(65536), b""))


def test_one_connection_carries_requests_in_turn_and_in_pieces(server):
    with connect_as(server.socket) as stream:
        for byte in ME:
            stream.sendall(bytes([byte]))
        assert read_answer(stream)[0] == 200
        stream.sendall(ME * 50 + b"GET /v1/nothing HTTP/1.1\r\nConnection: close\r\n\r\n")
        answers = read_to_end(stream)
    assert answers.count(b"HTTP/1.1 200 OK") == 50
    assert answers.rindex(b"HTTP/1.1 ") == answers.index(b"HTTP/1.1 404")


def test_a_caller_that_closes_its_own_direction_is_still_answered(server):
    with connect_as(server.socket) as stream:
        stream.sendall(b"GET /v1/jobs HTTP/1.0\r\n\r\n")
        stream.shutdown(socket.SHUT_WR)
        assert json.loads(read_to_end(stream).partition(b"\r\n\r\n")[2])["items"] == []


def test_head_has_no_body_and_a_wrong_method_names_the_right_ones(server):
    with connect_as(server.socket) as stream:
        stream.sendall(b"HEAD /v1/me HTTP/1.1\r\nConnection: close\r\n\r\n")
        answer = read_to_end(stream)
    assert answer.startswith(b"HTTP/1.1 200")
    assert answer.endswith(b"\r\n\r\n")
    refusal = server.api("PUT", "/v1/tokens")
    assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, POST")


def test_a_caller_that_waits_to_be_asked_for_its_body_is_asked(server):
    with connect_as(server.socket) as stream:
        stream.sendall(b"POST /v1/tokens HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert stream.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        stream.sendall(b"{}")
        assert read_answer(stream)[0] == 201


def test_a_malformed_or_oversized_request_gets_a_problem(server):
    post = b"POST /v1/jobs HTTP/1.1\r\n"
    for request, status, words in [
        (b"hello\r\n\r\n", 400, "not HTTP"),
        (b"GET /v1/jobs/%zz HTTP/1.1\r\n\r\n", 400, "percent-encode"),
        (b"GET /v1/jobs?name=a%00b HTTP/1.1\r\n\r\n", 400, "zero byte"),
        (b"GET /v1/jobs/%ff HTTP/1.1\r\n\r\n", 400, "UTF-8"),
        (b"GET /v1/jobs/seven HTTP/1.1\r\n\r\n", 400, "whole number"),
        (post + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}", 400, "not HTTP"),
        (post + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", 411, "Content-Length"),
        (post + b"Content-Length: 99999999999\r\n\r\n", 413, "max_body"),  # Refused before any of it is sent.
        (post + b"Padding: " + b"x" * 40_000 + b"\r\n\r\n", 431, "32768"),
    ]:
        got, body = exchange(server, request)
        assert (got, json.loads(body)["status"]) == (status, status), request[:60]
        assert words in json.loads(body)["detail"]
    assert server.json("jobs", "--all") == []


def test_a_body_must_be_one_shallow_json_object_of_bounded_size(server):
    for body, status in [(b"[]", 400), (b'{"a"', 400), (b'{"name": "\xff"}', 400), (b" " * 5_000_000, 413)]:
        assert server.api("POST", "/v1/jobs", body).status == status
    deep = server.api("POST", "/v1/jobs", b'{"a":' + b"[" * 1_000_000)
    assert deep.status == 400
    assert "nest" in deep.json()["detail"]


def test_slow_callers_are_cut_off_and_delay_nobody(serve):
    server = serve(config="access: {slow_client_timeout: 2s}")
    with contextlib.ExitStack() as stack:
        silent, *halting = (stack.enter_context(connect_as(server.socket)) for _ in range(50))
        for stream in halting:
            stream.sendall(b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
        assert server.api("GET", "/v1/jobs").status == 200
        assert {read_answer(stream)[0] for stream in halting} == {408}
        assert read_to_end(silent) == b""


def test_a_quiet_stream_is_not_a_slow_caller(serve, sandbox):
    server = serve(config="access: {slow_client_timeout: 1s}")
    go = sandbox.home() / "go"
    job = server.submit(sh=f"echo one; until [ -e {go} ]; do sleep 0.05; done; echo two")
    follower = server.spawn("logs", "-f", job)
    assert follower.stdout.readline() == "one\n"
    with connect_as(server.socket) as silent:
        assert read_to_end(silent) == b""  # So the timeout has passed.
    go.touch()
    assert (follower.stdout.read(), follower.wait()) == ("two\n", 0)


def test_each_person_has_a_rate_of_their_own(serve, ana, ben):
    server = serve(config="access: {requests_per_second: 5}")
    refusal = wait_until(
        lambda: next(
            filter(lambda r: r.status != 200, (server.api("GET", "/v1/me", user=ana) for _ in range(20))), None
        )
    )
    assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
    assert server.api("GET", "/v1/me", user=ben).status == 200
    wait_until(lambda: server.api("GET", "/v1/me", user=ana).status == 200, "the rate to allow another")


def test_each_peer_has_a_number_of_connections_of_their_own(serve, ana, ben):
    server = serve(config="access: {max_connections: 3}")
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(connect_as(server.socket, ana))
        assert server.api("GET", "/v1/me", user=ana).status == 429
        assert server.api("GET", "/v1/me", user=ben).status == 200
    wait_until(lambda: server.api("GET", "/v1/me", user=ana).status == 200, "the connections to be forgotten")


def test_connections_get_half_of_the_open_files_and_the_last_tenth_is_for_the_socket(sandbox):
    server = Server(sandbox, listen=True)
    log = sandbox.spawn("prlimit", "--nofile=200", "bursar", "serve", *server.flags).stderr
    assert any("is serving" in line for line in log)

    def is_answered(stream):
        try:
            stream.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            return read_answer(stream)[0] == 200
        except ConnectionError:
            return False

    def over_tcp():
        return socket.create_connection(("127.0.0.1", server.port), timeout=30)

    with contextlib.ExitStack() as stack:
        assert [is_answered(stack.enter_context(over_tcp())) for _ in range(91)] == [True] * 90 + [False]
        on_socket = [is_answered(stack.enter_context(connect_as(server.socket))) for _ in range(11)]
        assert on_socket == [True] * 10 + [False]

    def has_room():
        with over_tcp() as stream:
            return is_answered(stream)

    wait_until(has_room, "the connections to be forgotten")


def test_a_peer_cannot_fill_memory_with_unfinished_bodies(server, ana, ben):
    def promise_the_largest_body(stream):
        stream.sendall(b"POST /v1/jobs HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4194304\r\n\r\n")
        return int(stream.recv(1000).split()[1])

    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(connect_as(server.socket, user)) for user in [ana] * 18 + [ben]]
        assert [promise_the_largest_body(stream) for stream in streams] == [100] * 16 + [429, 429, 100]
        assert server.api("GET", "/v1/me", user=ana).status == 200
        streams[0].sendall(b" " * 4194304)
        assert read_answer(streams[0])[0] == 400
        assert promise_the_largest_body(streams[0]) == 100


@pytest.mark.parametrize("listing", ["/v1/routes", "/v1/jobs?all"])
def test_pages_add_up_to_the_whole_listing(server, listing):
    server.submit("--array", "1-7", "--gpus", 0, sh="true")
    wait_until(lambda: server.json("jobs") == [], "the jobs to end")
    prefix = listing + ("&" if "?" in listing else "?")
    items, after = [], ""
    while after is not None:
        page = server.api("GET", f"{prefix}limit=3&after={after}").json()
        assert len(page["items"]) <= 3
        items, after = items + page["items"], page["next"]
    assert len(items) > 6
    assert items == server.api("GET", listing).json()["items"]
    assert server.api("GET", f"{prefix}limit=0").status == 400


def test_a_state_folder_may_be_deeper_than_a_socket_address_is_long(sandbox):
    state = sandbox.home() / ("deep" * 40)
    sandbox.spawn("bursar", "serve", "--state", state, "--logical-gpus", 1)
    wait_until(lambda: sandbox.bursar("jobs", "--server", f"unix:{state}/bursar.sock", check=False).code == 0)
