"""Saves on TERM or USR1. Usage: plain.py CHECKPOINT [SECONDS_TO_SAVE]"""

import signal
import sys
import time
from pathlib import Path

path = Path(sys.argv[1])
step = int(path.read_text()) if path.exists() else 0


def save(number, _):
    print("signal", number, "at step", step, flush=True)
    time.sleep(float(sys.argv[2]) if len(sys.argv) > 2 else 5)
    path.write_text(str(step))
    print("saved step", step, flush=True)
    sys.exit(0)


signal.signal(signal.SIGTERM, save)
signal.signal(signal.SIGUSR1, save)
print("start at step", step, flush=True)
while step < 2000:
    time.sleep(1)
    step += 1
    print("reached step", step, flush=True)
