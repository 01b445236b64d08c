#!/usr/bin/env python3
"""train.py on several nodes, averaging gradients over TCP where yours would use NCCL.

    bursar submit --nodes 2 --gpus 8 --min-runtime 4h -- python3 examples/train_on_nodes.py

bursar runs the command once on each node, with NODE_RANK, NNODES, MASTER_ADDR and MASTER_PORT set. The stop signal
reaches the ranks at slightly different moments, so they vote on it in every step and all stop after the same one.
"""

import json
import os
import signal
import socket
import time
from dataclasses import asdict
from typing import Any, TextIO

from train import Model, StopSignal, load, read_options, save

MEETING_SECONDS = 60


class Ranks:
    """Rank 0 has a link to each other rank, and they have one to it."""

    def __init__(self) -> None:
        self.rank = int(os.environ.get("NODE_RANK", "0"))
        self.count = int(os.environ.get("NNODES", "1"))
        self._links: list[TextIO] = []
        if self.count > 1:
            address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
            sockets = self._accept(address) if self.rank == 0 else [self._connect(address)]
            self._links = [link.makefile("rw") for link in sockets]

    def _accept(self, address: tuple[str, int]) -> list[socket.socket]:
        with socket.create_server(address) as listener:
            listener.settimeout(MEETING_SECONDS)
            return [listener.accept()[0] for _ in range(self.count - 1)]

    @staticmethod
    def _connect(address: tuple[str, int]) -> socket.socket:
        deadline = time.monotonic() + MEETING_SECONDS
        while True:
            try:
                return socket.create_connection(address)
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _send(self, message: object) -> None:
        for link in self._links:
            print(json.dumps(message), file=link, flush=True)

    def _receive(self) -> list[Any]:
        return [json.loads(link.readline()) for link in self._links]

    def broadcast(self, message: Any) -> Any:
        """Every rank gets rank 0's message."""
        if self.rank != 0:
            return self._receive()[0]
        self._send(message)
        return message

    def average(self, values: list[float]) -> list[float]:
        if self.rank == 0:
            values = [sum(column) / self.count for column in zip(values, *self._receive(), strict=True)]
        else:
            self._send(values)
        return list(self.broadcast(values))


def main() -> None:
    options = read_options()
    stop = StopSignal()
    ranks = Ranks()
    model = Model(**ranks.broadcast(asdict(load()) if ranks.rank == 0 else None))
    while model.step < options.steps:
        time.sleep(options.step_seconds)
        *gradient, votes_to_stop = ranks.average([*model.gradient(ranks.rank), float(stop.received)])
        model.learn(gradient)
        if ranks.rank == 0 and (votes_to_stop > 0 or model.step % options.save_every == 0):
            save(model)
        if votes_to_stop > 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # This rank's own may yet come, as Python shuts down.
            return
    print(f"rank {ranks.rank} of {ranks.count} done: y = {model.slope:.6f} x + {model.offset:.6f}")


if __name__ == "__main__":
    main()
