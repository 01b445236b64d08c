"""Two Slurm clusters with the same node names and job ids, under one server that controls one and watches the other."""

import re
from contextlib import ExitStack

import pytest

from harness import REPOSITORY, wait_until
from slurm_cluster import Rig, Slurm
from slurm_jobs import BUDGETS


@pytest.fixture
def clusters(slurm_is_installed, sandbox):
    with ExitStack() as rigs:
        made = []
        for controlled in (True, False):
            rig = Rig("KillWait=3\n", for_bursar=controlled, nodes=1)
            rigs.callback(rig.close)
            made.append(Slurm(rig, sandbox))
        yield made


def configuration_of_the_manual(h100, b200):
    page = (REPOSITORY / "docs/operators.md").read_text().partition("### Several clusters")[2]
    text = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0].partition("  b300:")[0]
    for name, slurm in (("h100", h100), ("b200", b200)):
        text = text.replace(f"/etc/slurm-{name}/slurm.conf", slurm.rig.env["SLURM_CONF"])
    return text


def test_names_belong_to_a_cluster_and_only_one_is_controlled(clusters, serve, ana):
    h100, b200 = clusters
    server = serve(gpus=None, config=configuration_of_the_manual(h100, b200), budgets=BUDGETS)
    wait_until(lambda: all(each["synced"] for each in server.json("status")["clusters"]), "both clusters")
    assert {(node["cluster"], node["name"]) for node in server.json("nodes")} == {("h100", "n1"), ("b200", "n1")}

    options = ("--account=pretrain", "--gpus=4", "--comment=bursar:min-runtime=20h")
    assert [slurm.sbatch(ana, *options) for slurm in clusters] == ["1", "1"]
    for slurm in clusters:
        slurm.wait_for("1", "RUNNING")
    controlled, watched = (server.json("show", f"{name}:1") for name in ("h100", "b200"))
    assert (controlled["cluster"], controlled["min_runtime_seconds"]) == ("h100", 20 * 3600)
    assert (watched["cluster"], watched["min_runtime_seconds"]) == ("b200", 8 * 3600)

    assert "write b200:1 or h100:1" in server.bursar("cancel", "slurm:1", user=ana, check=False).err
    assert "write b200:n1 or h100:n1" in server.bursar("drain", "n1", check=False).err
    assert "shadow mode" in server.bursar("cancel", "b200:1", user=ana, check=False).err
    assert "shadow mode" in server.bursar("drain", "b200:n1", check=False).err
    server.wait_for(watched["id"], "running")
    server.bursar("saved", user=ana, env={"SLURM_JOB_ID": "1", "SLURM_CLUSTER_NAME": "b200"})

    server.bursar("cancel", "h100:1", user=ana)
    h100.wait_for("1", "CANCELLED")
    job = server.bursar("submit", "--gpus", 4, "--", "true", user=ana).out.strip()
    server.bursar("wait", job)
    assert server.json("show", "slurm:2")["id"] == int(job)

    server.bursar("drain", "h100:n1")
    wait_until(lambda: h100.node("n1", "StateLong") == "drained", "the drain to reach Slurm")
    assert (b200.node("n1", "StateLong"), b200.field("1", "State")) == ("mixed", "RUNNING")
    assert not [kind for kind in b200.requests() if "UPDATE" in kind or "KILL" in kind]
    assert server.json("shadow")["comparison"]["total"]["actual"]["gpu_seconds"] > 0
    server.bursar("verify")
