"""Tokens and the dashboard's sign-in links."""

import sqlite3
from contextlib import closing

import pytest

from harness import wait_until


@pytest.fixture
def server(serve):
    return serve(listen=True)


def make_token(server, *flags, **options):
    return server.bursar("token", "create", *flags, **options).out.strip()


def me(server, token):
    return server.tcp("GET", "/v1/me", token=token)


def test_tcp_needs_a_token_but_for_health_and_the_page(server):
    assert server.tcp("GET", "/healthz").status == 200
    assert server.tcp("GET", "/").status == 200
    for target in ("/v1/jobs", "/metrics", "/v1/no-such-route"):
        for token in (None, "bursar_" + "0" * 64):
            refusal = server.tcp("GET", target, token=token)
            assert (refusal.status, refusal.headers["Content-Type"]) == (401, "application/problem+json")
            assert "bursar token" in refusal.json()["detail"]
            assert refusal.headers["WWW-Authenticate"].startswith("Bearer")


def test_a_token_runs_jobs_as_its_person_and_survives_a_crash(server, ana):
    token = make_token(server, user=ana)
    server.restart()
    remote = {"BURSAR_SERVER": server.url, "BURSAR_TOKEN": token}
    assert server.bursar("run", "--", "id", "-un", env=remote, cwd="/").out.strip() == ana.name


def test_no_token_runs_a_job_as_root(server, ana):
    token = make_token(server)
    assert me(server, token).json()["administrator"]
    assert server.tcp("POST", "/v1/jobs", {"command": ["id"], "directory": "/"}, token).status == 403
    assert server.json("jobs", "--all") == []


def test_the_secret_is_neither_stored_nor_logged_nor_listed(server):
    secret = make_token(server, "--name", "laptop").removeprefix("bursar_")
    assert [token["name"] for token in server.json("token", "list")] == ["laptop"]
    assert secret not in server.bursar("token", "list", "--json").out + server.log()
    stored = b"".join(file.read_bytes() for file in server.state.rglob("*") if file.is_file())
    assert b"laptop" in stored
    assert secret.encode() not in stored


def test_a_token_expires(server):
    token = make_token(server, "--expires", "1s")
    wait_until(lambda: me(server, token).status == 401, "the token to expire")
    assert server.json("token", "list") == []


def test_revoking_a_token_ends_those_made_with_it(server, ana):
    parent = server.json("token", "--expires", "1h", user=ana)
    child = server.tcp("POST", "/v1/tokens", {"lifetime_seconds": 86400}, parent["token"]).json()
    other = make_token(server, user=ana)
    assert child["expires_at"] == parent["expires_at"]

    server.bursar("token", "revoke", parent["id"], user=ana)
    for _ in ("before a restart", "after it"):
        assert [me(server, token).status for token in (parent["token"], child["token"], other)] == [401, 401, 200]
        server.restart()


def test_people_see_and_revoke_only_their_own_tokens(server, ana, ben):
    made = server.json("token", "create", user=ana)
    assert server.json("token", "list", user=ben) == []
    assert ana.name in server.mistake("token", "revoke", made["id"], user=ben)
    assert made["id"] in server.bursar("token", "list").out
    server.bursar("token", "revoke", made["id"])
    assert "there is no token" in server.mistake("token", "revoke", made["id"])


def test_only_whoever_runs_the_server_makes_a_token_for_another(serve, ana, ben):
    server = serve(listen=True, config=f"access: {{administrators: [{ben}]}}")
    assert server.api("GET", "/v1/me", user=ben).json()["administrator"]
    assert "only root" in server.mistake("token", "create", "--person", ana, user=ben)
    identity = me(server, make_token(server, "--person", ana)).json()
    assert identity == {"person": ana.name, "administrator": False, "read_only": False, "identified_by": "token"}


def test_a_read_only_token_is_never_an_administrator(server, ana):
    token = make_token(server, "--read-only")
    assert me(server, token).json()["administrator"] is False
    assert server.tcp("GET", "/metrics", token=token).status == 200
    assert server.tcp("POST", "/v1/tokens", {}, token).status == 403


@pytest.mark.parametrize(
    "flags", [["--expires", "0s"], ["--expires", "400d"], ["--expires", "soon"], ["--person", "a b"]]
)
def test_a_bad_wish_makes_no_token(server, flags):
    server.mistake("token", "create", *flags)
    assert server.json("token", "list") == []


def test_a_sign_in_link_works_once_and_is_no_token_itself(server, ana):
    link = server.api("POST", "/v1/sign-in-links", user=ana).json()
    assert link["url"] == f"{server.url}/#sign-in={link['code']}"
    assert me(server, link["code"]).status == 401

    session = server.tcp("POST", "/v1/sessions", {"code": link["code"]}, token="left over from last week")
    assert "Set-Cookie" not in session.headers
    token = session.json()["token"]
    assert me(server, token).json()["person"] == ana.name
    assert server.tcp("POST", "/v1/sessions", {"code": link["code"]}).status == 401
    assert server.tcp("POST", "/v1/sessions", {"code": token}).status == 401

    assert server.tcp("DELETE", "/v1/sessions/current", token=token).status == 204
    assert me(server, token).status == 401


def test_a_sign_in_link_needs_an_address(serve):
    refusal = serve().api("POST", "/v1/sign-in-links")
    assert refusal.status == 409
    assert "--listen" in refusal.json()["detail"]


def test_a_person_has_at_most_a_thousand_tokens(server, ana):
    make_token(server)
    server.stop()
    # Copies are quicker than a commit for each.
    copy = """INSERT INTO tokens SELECT :id, :id, kind, person, name, read_only, created_by, parent_id, created, expires
              FROM tokens LIMIT 1"""
    with closing(sqlite3.connect(server.state / "bursar.db")) as db, db:
        db.executemany(copy, [{"id": f"{number:012x}"} for number in range(998)])
    server.start()
    assert server.api("POST", "/v1/tokens", {}).status == 201
    refusal = server.api("POST", "/v1/tokens", {})
    assert refusal.status == 409
    assert "1000 tokens" in refusal.json()["detail"]
    assert me(server, make_token(server, user=ana)).status == 200
    server.bursar("token", "revoke", server.api("GET", "/v1/tokens?limit=1").json()["items"][0]["id"])
    assert me(server, make_token(server)).status == 200
