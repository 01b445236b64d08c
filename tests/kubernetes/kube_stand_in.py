"""Plays kubelet's part on the Node objects that have none."""

import contextlib
import http.client
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kube_cluster import ApiError, Cluster


def pod_path(pod: Any) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class StandInKubelet:
    """Says that a bound pod runs, and lets a deleted one go. Start it inside the cluster's network."""

    def __init__(self, cluster: Cluster, on_start: Callable[[Any], None] = lambda _: None) -> None:
        self._cluster = cluster
        self._on_start = on_start
        self._stopping = threading.Event()
        self._workers = ThreadPoolExecutor(8)
        self._begun: set[str] = set()
        self.dead_nodes: set[str] = set()
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._stopping.set()
        self._workers.shutdown(cancel_futures=True)

    def finish(self, pod: Any, exit_code: int = 0) -> None:
        self._set_state(pod, "Failed" if exit_code else "Succeeded", {"terminated": {"exitCode": exit_code}})

    def _set_state(self, pod: Any, phase: str, state: Any) -> None:
        container = pod["spec"]["containers"][0]
        status = {"name": container["name"], "image": container["image"], "state": state}
        self._cluster.call(
            "PATCH", f"{pod_path(pod)}/status", {"status": {"phase": phase, "containerStatuses": [status]}}
        )

    def _follow(self) -> None:
        while not self._stopping.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError, RuntimeError):
                connection = self._cluster.connect()
                connection.request(
                    "GET", "/api/v1/pods?watch=true&fieldSelector=spec.nodeName!=", None, self._cluster.headers()
                )
                for line in connection.getresponse():
                    event = json.loads(line)
                    if event.get("type") in ("ADDED", "MODIFIED"):
                        self._see(event["object"])
            time.sleep(0.2)

    def _see(self, pod: Any) -> None:
        metadata = pod["metadata"]
        if pod["spec"]["nodeName"] in self._cluster.real_nodes | self.dead_nodes:
            return
        if metadata.get("deletionGracePeriodSeconds"):
            self._workers.submit(self._let_go, pod)
        elif pod["status"]["phase"] == "Pending" and metadata["uid"] not in self._begun:
            self._begun.add(metadata["uid"])
            self._workers.submit(self._begin, pod)

    def _begin(self, pod: Any) -> None:
        self._set_state(pod, "Running", {"running": {"startedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}})
        self._on_start(pod)

    def _let_go(self, pod: Any) -> None:
        with contextlib.suppress(ApiError):
            self._cluster.call("DELETE", pod_path(pod), {"gracePeriodSeconds": 0})
