"""Stands in for ncu when `warpwatch compare --counters` calls it, to profile the same launches for other metrics.

Its arguments are a lock file, the log to write, the metrics, the real ncu, and then warpwatch's arguments.
"""

import fcntl
import subprocess
import sys
from pathlib import Path

lock_path, log, metrics, ncu, *words = sys.argv[1:]
if "--metrics" not in words:
    sys.exit(subprocess.call([ncu, *words]))
for flag, value in {"--log-file": log, "--metrics": metrics, "--cache-control": "none"}.items():
    words[words.index(flag) + 1] = value
with open(lock_path) as lock:
    # The log's presence tells the benchmark that this process has finished with the GPU, and is waiting.
    Path(log).touch()
    fcntl.flock(lock, fcntl.LOCK_EX)
    sys.exit(subprocess.call([ncu, "--force-overwrite", *words]))
