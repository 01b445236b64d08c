"""An answer that fails midway must not end as a whole one does."""

import http.client

import pytest

from harness import wait_until
from harness.api import connect_as


def begin(stream, target):
    stream.sendall(f"GET {target} HTTP/1.1\r\nHost: bursar\r\n\r\n".encode())
    answer = http.client.HTTPResponse(stream)
    answer.begin()
    assert (answer.status, answer.chunked) == (200, True)
    return answer


def lose_store(server):
    (server.state / "bursar.db").rename(server.state / "away")
    wait_until(lambda: server.api("GET", "/v1/jobs?limit=1").status == 503, "the store to be missed")


def test_a_log_whose_store_fails_is_cut_off(server):
    job = server.submit(sh="echo before; sleep 600")
    with connect_as(server.socket) as stream:
        answer = begin(stream, f"/v1/jobs/{job}/logs?follow")
        assert answer.readline() == b"before\n"
        lose_store(server)
        with pytest.raises(http.client.IncompleteRead):
            answer.read()


def test_a_log_that_cannot_be_read_to_its_end_is_cut_off(server, ana):
    job = server.submit(sh="echo before; until [ -e go ]; do sleep 0.05; done; echo after", user=ana)
    follower = server.spawn("logs", "-f", job)
    assert follower.stdout.readline() == "before\n"
    with connect_as(server.socket) as stream:
        answer = begin(stream, f"/v1/jobs/{job}/logs?follow")
        assert answer.readline() == b"before\n"
        next(server.state.glob(f"logs/*/{job}.log")).chmod(0)
        server.sandbox.write("go", "", ana)
        with pytest.raises(http.client.IncompleteRead):
            answer.read()
    assert follower.wait(30) == 2
    assert "cannot read" in follower.stderr.read()


def test_a_listing_whose_store_fails_is_cut_off(server):
    first = server.submit(sh="sleep 600")
    server.submit("--array", "1-1500", "--after", first, sh="true")
    assert len(server.api("GET", "/v1/jobs?limit=2000").json()["items"]) == 1501
    with connect_as(server.socket) as stream:
        answer = begin(stream, "/v1/jobs?limit=2000")  # More than a socket holds, so the rest waits for its reader.
        lose_store(server)
        with pytest.raises(http.client.IncompleteRead):
            answer.read()
