"""The simulator's `slurm` baseline starts jobs in the order that a real Slurm does, with no bursar beside it."""

import csv

import pytest

from harness import cannot_run, wait_until
from slurm_cluster import ACCOUNTING_DAEMONS, Rig, are_installed

# A real second is 30 simulated ones, so backfill's interval is the same in both.
SPEED = 30
SETTINGS = """
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PriorityWeightAge=1000
PriorityWeightJobSize=1000
PriorityCalcPeriod=1
AccountingStorageTRES=gres/gpu
PreemptType=preempt/qos
PreemptMode=REQUEUE
SchedulerType=sched/backfill
SchedulerParameters=bf_interval=1,bf_resolution=2,batch_sched_delay=0,sched_interval=1
PartitionName=gpu Nodes=ALL Default=YES MaxTime=INFINITE State=UP TRESBillingWeights=gres/gpu=1
"""
# On two nodes of 4 GPUs: whose it is, its nodes and GPUs on each, when it comes and how long it runs in real seconds,
# and its time limit in real minutes, or none for a scavenger. Slurm first ranks the accounts by use after a minute.
JOBS = {
    "scavenger": ("ben", 1, 4, 0, 600, None),
    "preempts": ("ana", 2, 3, 4, 80, 10),
    "heavy_user": ("ana", 2, 4, 66, 3, 10),
    "light_user": ("ben", 2, 4, 68, 3, 10),
    "too_long": ("ana", 1, 1, 70, 3, 60),
    "backfilled": ("ana", 1, 1, 72, 3, 1),
}
ORDER = ["scavenger", "preempts", "backfilled", "light_user", "heavy_user", "too_long"]


@pytest.fixture(scope="module")
def rig(slurm_is_installed):
    if not are_installed(ACCOUNTING_DAEMONS):
        cannot_run("slurmdbd and MariaDB are not installed: scripts/test --all installs them")
    made = Rig(SETTINGS, for_bursar=False, accounting=True)
    yield made
    made.close()


def simulated_order(sandbox):
    rows = [
        f"{name},{who},{who},{at * SPEED},{nodes},{gpus},{length * SPEED},{60 if limit else 0},{(limit or 1) * SPEED}m"
        for name, (who, nodes, gpus, at, length, limit) in JOBS.items()
    ]
    columns = "job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime,time_limit"
    sandbox.write("lab/jobs.csv", "\n".join([columns, *rows]))
    sandbox.write("lab/nodes.csv", "node,gpus\nn1,4\nn2,4\n")
    sandbox.write("lab/budgets.csv", "budget,share\nana,1\nben,1\n")
    sandbox.bursar("simulate", "lab", "--policy", "slurm", "--out", "out")
    with (sandbox.home() / "out/runs.csv").open() as runs:
        return list(dict.fromkeys(run["job"] for run in csv.DictReader(runs)))


def test_fair_tree_backfill_and_scavengers_give_slurms_own_order(slurm, sandbox, ana, ben):
    people = {"ana": ana, "ben": ben}
    slurm.run("sacctmgr", "--immediate", "add", "qos", "scavenger", "UsageFactor=0")
    slurm.run("sacctmgr", "--immediate", "modify", "qos", "normal", "set", "Preempt=scavenger")
    for account, user in people.items():
        slurm.run("sacctmgr", "--immediate", "add", "account", account)
        slurm.run("sacctmgr", "--immediate", "add", "user", user, f"account={account}", "qos=normal,scavenger")
    wait_until(lambda: f"UserName={ben}" in slurm.run("scontrol", "show", "assoc_mgr").out, "slurmctld to know them")
    starts = sandbox.write("starts", "", mode=0o666)

    def started():
        return list(dict.fromkeys(starts.read_text().split()))

    def has_ranked_by_use():
        shares = dict(line.split("|") for line in slurm.run("sshare", "-anP", "-o", "User,FairShare").out.splitlines())
        return float(shares[ana.name]) < float(shares[ben.name])

    def submit(name):
        who, nodes, gpus, _, length, limit = JOBS[name]
        terms = (f"--time={limit}", "--qos=normal") if limit else ("--qos=scavenger", "--time=30")
        work = f"until [ -e {starts}.done ]; do sleep 0.2; done" if name == "preempts" else f"sleep {length}"
        slurm.sbatch(
            people[who], f"--nodes={nodes}", f"--gres=gpu:{gpus}", *terms, script=f"echo {name} >>{starts}; {work}"
        )

    for name in ORDER[:2]:
        submit(name)
        wait_until(lambda name=name: name in started(), f"{name} to start")
    wait_until(has_ranked_by_use, "Slurm to rank the accounts", timeout=150)
    for name in list(JOBS)[2:]:
        submit(name)
    wait_until(lambda: "backfilled" in started(), "backfill")
    sandbox.write("starts.done", "")
    wait_until(lambda: len(started()) == len(JOBS), "every job to start", timeout=90)
    assert started() == simulated_order(sandbox) == ORDER
