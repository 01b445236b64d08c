"""A free sweep whose jobs count until a file called `done` appears. Usage: sweep.py COUNT [BUDGET [CLUSTER]]"""

import sys
import time
from pathlib import Path

import submitit


class Count(submitit.helpers.Checkpointable):
    step = 0

    def __call__(self, index):
        first = self.step
        print("start at step", first, flush=True)
        while not Path("done").exists():
            self.step += 1
            Path(f"counting-{index}").touch()
            time.sleep(0.5)
        return f"{index} {'resumed' if first else 'began'}"


count, budget, cluster = [*sys.argv[1:], None, None][:3]
executor = submitit.AutoExecutor("sweep/%j", cluster=cluster)
executor.update_parameters(
    timeout_min=5, gpus_per_node=1, slurm_partition="gpu", bursar_free=True, bursar_budget=budget
)
for job in executor.map_array(Count(), range(int(count))):
    print(job.result(), flush=True)
