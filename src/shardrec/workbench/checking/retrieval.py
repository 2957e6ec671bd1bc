"""What `shardrec check` reads for a neural model with a `retrieval` block."""

import numpy as np

from shardrec.models.model import Model
from shardrec.training.retrieval.feeds import PairFeed
from shardrec.training.retrieval.neural import NeuralRetrieval
from shardrec.training.settings import Settings

_ROWS_AT_ONCE = 32_768


def check_retrieval(model: Model, settings: Settings, threads: int) -> dict[str, int]:
    """Split and transform the data as a run would, and count the rows to train on and to find."""
    assert settings.task is not None
    paths = str(settings.train_path), str(settings.eval_path)
    retrieval = NeuralRetrieval(model, settings.task, paths, settings.order, threads)
    count, held_out = len(retrieval.seen.rows), retrieval.seen.held_out
    if isinstance(feed := retrieval.feed, PairFeed):
        for start in range(0, count, _ROWS_AT_ONCE):
            feed.transformed(np.arange(start, min(start + _ROWS_AT_ONCE, count)))
    retrieval.catalogue()
    return {"train": count} | ({"eval": len(held_out.items.values)} if held_out else {})
