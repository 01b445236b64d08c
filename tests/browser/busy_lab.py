"""A real server, kept busy with real jobs from three programmes. Its days are minutes long."""

import random
import time
from dataclasses import dataclass

from harness import Sandbox, Server
from harness.users import unix_user

NODES = 12
QUEUED = 14

SETTINGS = """
policy: {{window: 10m, default_grace: 2s, debug_min_runtime: 10s, book_after: 45s, rebook_after: 45s}}
health:
  check: "test ! -e {folder}/{{node}}.broken || {{ echo 'GPU 3 has fallen off the bus'; exit 1; }}"
  repair: "sleep 25; rm {folder}/{{node}}.broken"
  interval: 10s
  failures: 1
"""

BUDGETS = """budget,share,managers,members
language,45%,{ana},{ana} {ben}
language/pretrain,65%,,
language/reasoning,35%,,
vision,35%,{cleo},{cleo}
vision/generation,60%,,
vision/segmentation,40%,,
robotics,20%,{ben},{ben}
robotics/grasp,50%,,
robotics/sim,50%,,
"""

TRAIN = """
echo "run $BURSAR_RUN on GPUs $CUDA_VISIBLE_DEVICES"
saved=$BURSAR_CHECKPOINT_DIR/step-${NODE_RANK:-0}
step=$(cat "$saved" 2>/dev/null || echo 0)
trap 'echo $step >"$saved"; echo "saved step $step"; exit 143' TERM
while [ $step -lt $1 ]; do sleep 10 & wait; step=$((step + 1)); echo "step $step of $1"; done
"""


@dataclass(frozen=True)
class Project:
    budget: str
    person: str
    names: list[str]
    sizes: list[tuple[int, int]]  # Nodes, and GPUs on each.


PROJECTS = [
    Project("language/pretrain", "ana", ["dense-7b", "moe-13b", "long-context"], [(1, 8), (1, 8), (2, 8), (3, 8)]),
    Project("language/reasoning", "ben", ["maths-rl", "code-rl", "reward-model"], [(1, 2), (1, 4), (1, 4)]),
    Project("vision/generation", "cleo", ["video-diffusion", "tokenizer", "captioner"], [(1, 4), (1, 8), (2, 8)]),
    Project("vision/segmentation", "cleo", ["detector", "segmenter", "distil"], [(1, 2), (1, 4), (1, 8)]),
    Project("robotics/grasp", "ben", ["grasp-policy", "imitation"], [(1, 2), (1, 4), (1, 4)]),
    Project("robotics/sim", "ben", ["rollouts", "terrain-sweep"], [(1, 2), (1, 2), (1, 4)]),
]


class BusyLab:
    def __init__(self, sandbox: Sandbox) -> None:
        self.people = {name: unix_user(name) for name in ("ana", "ben", "cleo")}
        self.chance = random.Random(1)
        self.server = Server(
            sandbox,
            nodes=NODES,
            listen=True,
            config=SETTINGS.format(folder=sandbox.folder),
            budgets=BUDGETS.format(**self.people),
        ).start()

    def post(self, path: str, person: str | None = None, **body: object) -> None:
        reply = self.server.api("POST", f"/v1/{path}", body, self.people.get(person or ""))
        assert reply.status < 300, reply

    def submit(self) -> None:
        project = self.chance.choice(PROJECTS)
        nodes, gpus = self.chance.choice(project.sizes)
        protection = "--free" if self.chance.random() < 0.12 else f"--min-runtime={self.chance.choice([30, 45, 80])}s"
        options = ["--name", self.chance.choice(project.names), "--budget", project.budget, protection]
        command = ["sh", "-c", TRAIN, "train", self.chance.randint(4, 16)]
        self.server.submit(*options, "--nodes", nodes, "--gpus", gpus, "--", *command, user=self.people[project.person])

    def work(self, seconds: float) -> None:
        """Keeps the queue from running dry."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if self.server.api("GET", "/v1/status").json()["jobs"]["queued"] < QUEUED:
                self.submit()
            else:
                time.sleep(self.chance.uniform(1, 12))

    def live_through_a_window(self) -> None:
        """Ten minutes, with a node that is repaired, one that is drained, a loan, a request and a large job."""
        nodes = [node["name"] for node in self.server.json("nodes")]
        self.work(200)
        (self.server.sandbox.folder / f"{nodes[3]}.broken").touch()
        self.work(200)
        until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3 * 86400))
        loan = {"from": "vision", "to": "language", "share": "5%", "until": until}
        self.post("budgets/loans", "cleo", **loan, reason="For the 13b run, until our data is ready")
        self.post(
            "budgets/requests",
            "ben",
            budget="language/reasoning",
            share="40%",
            reason="The release needs two more runs",
        )
        self.work(100)
        self.post(f"nodes/{nodes[9]}/drain", reason="Replace a power supply")
        self.work(110)
        gang = ["--name", "scaling-run", "--budget", "language/reasoning", "--nodes", 4, "--gpus", 8]
        self.server.submit(*gang, "--min-runtime=45s", "--", "sleep", 90, user=self.people["ben"])
