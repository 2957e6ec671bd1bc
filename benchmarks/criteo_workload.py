"""The Criteo-shaped DeepFM and its rows, which several benchmarks use."""

import subprocess
import sys
from pathlib import Path

WORKLOADS = Path(__file__).parent / "workloads"
CONFIG = WORKLOADS / "deepfm_criteo.config"


def make_if_absent(data: Path) -> None:
    if not (data / "meta.json").exists():
        maker = [sys.executable, WORKLOADS / "make_criteo_like.py", data]
        subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)
