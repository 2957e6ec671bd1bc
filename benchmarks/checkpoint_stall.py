"""How long a checkpoint holds the loop.

The run's last checkpoint is restored with its optimizers and saved again beside it. The loop is
held for `Saver.start`. Without a writer behind it, it would be held until `finish` returned.
"""

import argparse
import tempfile
import time

import numpy as np

from shardrec.artifacts.model_dir import ModelDir, find_checkpoint
from shardrec.config.ledger import Ledger
from shardrec.runtime import keep_freed_memory
from shardrec.training.learner import Learner
from shardrec.training.saving import Saver

ROUNDS = 5


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.thread_time(), time.process_time()])


def main(model_dir: str) -> None:
    keep_freed_memory()
    checkpoint = find_checkpoint(model_dir)
    learner = Learner(Ledger(checkpoint.config()).root, checkpoint.origin())
    checkpoint.restore(learner.model)
    saver, notes, held, whole = Saver(learner, None), dict(checkpoint.training().notes), [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory(dir=model_dir, prefix=".") as folder:
            start = clocks()
            saver.start(ModelDir(folder), 1, notes)
            held.append(clocks() - start)
            saver.finish()
            whole.append(clocks() - start)
    size = sum(file.stat().st_size for file in checkpoint.path.iterdir())
    print(f"{size / 1e6:.0f} MB, medians of {ROUNDS} rounds")
    wall, own, _ = np.median(held, axis=0)
    print(f"The loop is held for {wall:.2f} s, and its thread uses {own:.2f} s of CPU")
    wall, _, everyone = np.median(whole, axis=0)
    print(f"The whole save takes {wall:.2f} s, and {everyone:.2f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    main(parser.parse_args().model_dir)
