"""Kills a server at random moments under load. BURSAR_KILLS and BURSAR_SEED choose a longer or another trial."""

import contextlib
import http.client
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.server import Server
from harness.waiting import wait_until

CLIENTS = 3
BACKLOG = 12  # Live jobs for each client: enough to keep a queue, and no more than the machine can run.


class Client:
    """Submits jobs that each write a line when they begin, and cancels some. It retries as a careful caller would."""

    def __init__(self, server: Server, name: str, seed: int) -> None:
        self.server, self.name = server, name
        self.random = random.Random(f"{seed} {name}")
        self.acknowledged: dict[int, tuple[str, int]] = {}  # Each job's mark and exit code.
        self.cancelled: set[int] = set()

    def call(self, method: str, target: str, body: object = None, **headers: str) -> Any:
        def answer() -> Any:
            with contextlib.suppress(OSError, http.client.HTTPException):
                reply = self.server.api(method, target, body, headers=headers)
                return None if reply.status in (429, 503) else reply
            return None

        return wait_until(answer, f"an answer to {method} {target}")

    def submit(self) -> None:
        mark, code = f"{self.name}-{len(self.acknowledged)}", self.random.choice((0, 0, 0, 3))
        body = {
            "name": self.name,
            "command": ["sh", "-c", f"echo {mark} >> marks; sleep {self.random.choice((0, 0.02, 0.2))}; exit {code}"],
            "directory": str(self.server.sandbox.home()),
            "gpus": self.random.choice((1, 1, 2, 4)),
            "after": self.random.sample(sorted(self.acknowledged)[-3:], 1) if mark.endswith("7") else [],
        }
        reply = self.call("POST", "/v1/jobs", body, **{"Idempotency-Key": mark})
        assert reply.status == http.HTTPStatus.CREATED, reply
        job = reply.json()["id"]
        self.acknowledged[job] = (mark, code)
        if self.random.random() < 1 / 20 and self.call("POST", f"/v1/jobs/{job}/cancel").status == http.HTTPStatus.OK:
            self.cancelled.add(job)

    def work(self, done: threading.Event) -> None:
        while not done.is_set():
            if len(self.call("GET", f"/v1/jobs?name={self.name}").json()["items"]) < BACKLOG:
                self.submit()
            else:
                done.wait(0.02)


def kill_at_random(server: Server, kills: int, seed: int) -> None:
    """One kill in four does not wait for the server to answer, and so lands while it starts and reconciles."""
    chance = random.Random(seed)
    for _ in range(kills):
        server.kill()
        while_starting = chance.random() < 1 / 4
        server.start(wait=not while_starting)
        time.sleep(chance.uniform(0, 0.08 if while_starting else 0.3))
    server.restart()


def every_job_runs_once_through_crashes(server: Server, kills: int) -> None:
    kills, seed = int(os.environ.get("BURSAR_KILLS", kills)), int(os.environ.get("BURSAR_SEED", "1"))
    clients = [Client(server, f"client{number}", seed) for number in range(CLIENTS)]
    done = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        working = [pool.submit(client.work, done) for client in clients]
        try:
            kill_at_random(server, kills, seed)
        finally:
            done.set()
        for each in working:
            each.result()
    wait_until(lambda: server.json("jobs") == [], "every job to end")

    jobs = {job["id"]: job for job in server.json("jobs", "--all")}
    marks = Counter((server.sandbox.home() / "marks").read_text().split())
    assert sorted(jobs) == sorted(job for client in clients for job in client.acknowledged)
    for client in clients:
        for job, (mark, code) in client.acknowledged.items():
            found = (marks[mark], jobs[job]["run_count"], jobs[job]["exit_code"])
            if job in client.cancelled:
                assert (jobs[job]["state"], marks[mark] <= jobs[job]["run_count"] <= 1) == ("cancelled", True), found
            else:
                assert found == (1, 1, code), server.job(job)
    print(f"{kills} kills with seed {seed}.", server.bursar("verify").out)
