"""A production site, with bursar added as docs/slurm.md says.

It has slurmdbd, enforced limits, an account tree, a plugin of its own, a CPU partition and two GPU partitions. Only the
queue a100 has its QOS, default time and billing weights: nobody copied them to a100-run.
"""

import os
import subprocess

from harness import User, wait_until
from slurm_cluster import DEPLOY, Rig
from slurm_jobs import BUDGETS

CONFIG = "slurm: {partition: [a100, h100]}\n"
SERVER = {"config": CONFIG, "budgets": BUDGETS + "language/eval,1,\n"}

SETTINGS = """
KillWait=3
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1024
GresTypes=gpu,scratch
Licenses=solver:1
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:h100
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PartitionName=cpu Nodes=n5 Default=YES State=UP
PartitionName=a100 Nodes=n[1-2] MaxTime=3-0 DefCpuPerGPU=2 State=DOWN DefaultTime=30 TRESBillingWeights=GRES/gpu=10
PartitionName=a100-run Nodes=n[1-2] MaxTime=3-0 DefCpuPerGPU=2 State=UP
PartitionName=h100 Nodes=n[3-4] DefMemPerGPU=3000 State=DOWN
PartitionName=h100-run Nodes=n[3-4] DefMemPerGPU=3000 State=UP
"""

NODES = """\
Gres=gpu:a100:4,scratch:100
Gres=gpu:a100:4,scratch:100
Gres=gpu:h100:4 MemSpecLimit=4096 CoreSpecCount=2
Gres=gpu:h100:4 MemSpecLimit=4096 CoreSpecCount=2

"""

GRES = """
NodeName=n[1-2] Name=gpu Type=a100 File=/etc/slurm/dev/gpu[0-3] Flags=nvidia_gpu_env
NodeName=n[1-2] Name=scratch Count=100 Flags=CountOnly
NodeName=n[3-4] Name=gpu Type=h100 File=/etc/slurm/dev/gpu[0-3] Flags=nvidia_gpu_env
"""

PLUGIN = """
function slurm_job_submit(job, partitions, uid)
  if job.name == "miner" then
    slurm.log_user("not at this site")
    return slurm.ERROR
  end
  if job.name == "routed" then job.partition, job.time_limit = "h100", 240 end
  return slurm.SUCCESS
end

function slurm_job_modify(change, job, partitions, uid)
  return change.partition and slurm.ERROR or slurm.SUCCESS
end

BURSAR_PARTITIONS = { a100 = "a100-run", h100 = "h100-run" }
dofile("/etc/slurm/bursar.lua")
return slurm.SUCCESS
"""


def start_site(ana: User, ben: User, cleo: User) -> Rig:
    shipped = (DEPLOY / "bursar.conf").read_text().splitlines(keepends=True)
    files = {
        "nodes.conf": NODES,
        "gres.conf": GRES,
        "job_submit.lua": PLUGIN,
        "bursar.lua": (DEPLOY / "job_submit.lua").read_text(),
        "bursar-prolog": (DEPLOY / "bursar-prolog").read_text(),
    }
    conf = "".join(line for line in shipped if not line.startswith("PartitionName")) + SETTINGS
    rig = Rig(conf, for_bursar=False, nodes=5, accounting=True, files=files)

    def run(command: str) -> str:
        return subprocess.run(
            command.split(), env=os.environ | rig.env, check=True, capture_output=True, text=True
        ).stdout

    try:
        for change in (
            "qos a100,high",
            "account language,vision",
            "account pretrain,eval parent=language",
            f"user {ana} account=pretrain,eval defaultaccount=eval qos=normal,high",
            f"user {ben} account=vision",
            f"user {cleo} account=vision partition=a100 qos=normal,high MaxJobs=3 MaxTRES=cpu=30,gres/gpu=6",
        ):
            run(f"sacctmgr --immediate add {change}")
        wait_until(lambda: f"UserName={cleo}" in run("scontrol show assoc_mgr"), "slurmctld to know everyone")
        run("scontrol update PartitionName=a100 QoS=a100")
    except BaseException:
        rig.close()
        raise
    return rig
