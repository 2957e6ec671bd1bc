"""Ranks that stay up between tests, and run this module's jobs when the test's process asks."""

import os
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from unittest import mock

from services import clicks
from support import ROOT

import shardrec
from shardrec.artifacts.draft_checkpoint import Draft
from shardrec.artifacts.model_dir import ModelDir
from shardrec.cluster.launch import joined
from shardrec.cluster.ranks import ALONE, RANKS
from shardrec.config.ledger import Ledger
from shardrec.errors import ShardrecError
from shardrec.sources import Layout, input_location, open_source, windows
from shardrec.training.learner import Learner
from shardrec.training.precision import Precision

SMALL_BLOCKS = {
    "shardrec.sources.formats.csv_text.PIECE_BYTES": 700,
    "shardrec.sources.blocks.SHUFFLED_BYTES": 3000,
    "shardrec.sources.blocks.ORDERED_BYTES": 1000,
    "shardrec.heads.metrics.tally.ROWS_IN_MEMORY": 40,
}


def train(model_dir, edits, **options):
    return clicks.train(model_dir, edits, **options)


def train_file(path, edits):
    return shardrec.train(shardrec.load_config(path, edits), threads=1, progress=False)


def train_until_signal(model_dir, edits, step):
    """Only the last rank gets the signal."""
    real, ranks = Learner.step, RANKS.get()

    def signalled(learner, *arguments, **options):
        if learner.steps == step - 1 and ranks.rank == ranks.size - 1:
            signal.raise_signal(signal.SIGTERM)
        return real(learner, *arguments, **options)

    with mock.patch.object(Learner, "step", signalled):
        train(model_dir, edits)


def train_choosing_precision(model_dir, edits):
    """Only the last rank finds bf16 slow."""
    ranks = RANKS.get()
    is_last, seconds = ranks.rank == ranks.size - 1, Precision._seconds

    def timed(self, rehearse, is_bf16):
        seconds(self, rehearse, is_bf16)
        return (9.0 if is_last else 0.5) if is_bf16 else 1.0

    with (
        mock.patch("shardrec.training.precision.has_bf16", lambda _: True),
        mock.patch.object(Precision, "_seconds", timed),
    ):
        train(model_dir, edits | {"train_config.precision": "bf16"})


def train_with_a_slow_disk(model_dir, edits, until):
    """The last rank can seal no checkpoint before it has taken so many steps."""
    ranks, is_free, seal, step = RANKS.get(), threading.Event(), Draft.seal, Learner.step

    def held(draft):
        assert ranks.rank < ranks.size - 1 or is_free.wait(120)
        return seal(draft)

    def stepping(learner, *arguments, **options):
        if learner.steps == until:
            assert not ModelDir(model_dir).checkpoints()
            is_free.set()
        return step(learner, *arguments, **options)

    with mock.patch.object(Draft, "seal", held), mock.patch.object(Learner, "step", stepping):
        train(model_dir, edits)


def train_apart(model_dir, edits, own_edits):
    """The last rank has other settings."""
    ranks = RANKS.get()
    train(model_dir, edits | (own_edits if ranks.rank == ranks.size - 1 else {}))


def evaluate(model, path):
    return shardrec.evaluate(model, path, threads=1)


def predict(model, path, output):
    return shardrec.load(model, threads=1).predict_files(
        path, output, reserved_cols=None, batch_size=7
    )


def read(edits, most=None, **options):
    """Each rank's batches as their `vector` cells and places, and the position after the last."""
    ranks, root, size = RANKS.get(), Ledger(clicks.config("", edits)).root, options["batch_size"]
    layout = Layout.from_config(root.data_config)
    source = open_source(layout, input_location(root, "train"), ["vector", "item"])
    batches, position = [], None
    for window in islice(windows(source, ranks=ranks, **options), most):
        cells = window.table["vector"].take(window.order).to_pylist()
        for first in range(0, window.total, size * ranks.size):
            batches.append(cells[first // ranks.size :][:size])
        position = window.position(window.total)
    return ranks.gather(batches), position


def run(ranks, job, folder, arguments, options):
    os.chdir(folder)
    with ExitStack() as stack:
        stack.callback(RANKS.reset, RANKS.set(ranks))
        for name, value in SMALL_BLOCKS.items():
            stack.enter_context(mock.patch(name, value))
        return globals()[job](*arguments, **options)


class Crew:
    def __init__(self, ranks):
        self._ranks, self.size = ranks, ranks.size

    def __call__(self, job, *arguments, **options):
        order = [job.__name__, os.getcwd(), arguments, options]  # noqa: PTH109
        return run(self._ranks, *self._ranks.from_leader(lambda: order))


alone = Crew(ALONE)


@contextmanager
def crew_of(size):
    serve = f"import sys; sys.path[0] = {str(ROOT / 'tests')!r}; from cluster import crew"
    with joined(size, [sys.executable, "-c", f"{serve}; crew.serve({size})"]) as ranks:
        RANKS.set(ALONE)
        yield Crew(ranks)
        ranks.gather(None)


def serve(size):
    with joined(size, []) as ranks:
        while order := ranks.gather(None)[0]:
            with suppress(ShardrecError):  # The test's process has it too.
                run(ranks, *order)
