"""The CPU time and peak memory of `shardrec train`, without the cache and with it, in turn.

python benchmarks/cache_gain.py CONFIG [FLAG ...]
"""

import json
import os
import subprocess
import sys
import tempfile


def measured(flags):
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "shardrec", "train", *flags, "--model_dir", folder, "--json"]
        child = subprocess.Popen(line, stdout=subprocess.PIPE)
        metrics = json.load(child.stdout)["metrics"]
        usage = os.wait4(child.pid, 0)[2]
    return metrics, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    without = measured([*sys.argv[1:], "--data_config.cache_megabytes=0"])
    cached = measured(sys.argv[1:])
    for name, (_, seconds, gigabytes) in ("without", without), ("with", cached):
        print(f"{name}: {seconds:.1f} s of CPU, {gigabytes:.2f} GB")
    print(f"ratio: {without[1] / cached[1]:.2f}; the same metrics: {without[0] == cached[0]}")
