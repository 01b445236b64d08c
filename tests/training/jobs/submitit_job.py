"""submitit's Checkpointable, as its docs have it. Usage: submitit_job.py PARTITION COUNT STEPS [COMMENT]"""

import sys
import time

import submitit


class Count(submitit.helpers.Checkpointable):
    step = 0

    def __call__(self, steps):
        first = self.step
        print("start at step", first, flush=True)
        while self.step < steps:
            time.sleep(1)
            self.step += 1
            print("reached step", self.step, flush=True)
        return f"finished; the last run began at {first}"


executor = submitit.AutoExecutor("submitit")
executor.update_parameters(timeout_min=60, gpus_per_node=1, slurm_partition=sys.argv[1], name="submitit")
if len(sys.argv) > 4:
    executor.update_parameters(slurm_comment=sys.argv[4])
jobs = executor.map_array(Count(), [int(sys.argv[3])] * int(sys.argv[2]))
print(*(job.job_id for job in jobs), flush=True)
for job in jobs:
    print(job.job_id, job.result(), flush=True)
