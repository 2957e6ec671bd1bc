"""The CPU time that making a run's training batches takes, without the cache and with it, in turn.

Each figure is the median of three rounds on one thread.
"""

import argparse
import time
from statistics import median

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.models.model import Model
from shardrec.training.cache import Cache
from shardrec.training.feed import Feed, Order


def seconds(model: Model, file: str, cached: bool) -> float:
    start = time.process_time()
    feed = Feed(model, file, 1, Order(model.root))
    feed.cache = Cache(model.root) if cached else None
    for _ in feed:
        pass
    return time.process_time() - start


def main(config: str, file: str, epochs: int) -> None:
    model = Model(Ledger(shardrec.load_config(config, {"data_config.num_epochs": epochs})).root)
    rounds = [(seconds(model, file, False), seconds(model, file, True)) for _ in range(3)]
    without, cached = map(median, zip(*rounds, strict=True))
    print(f"without: {without:.2f} s  with: {cached:.2f} s  ratio: {without / cached:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("file", help="the training rows")
    parser.add_argument("epochs", type=int)
    main(**vars(parser.parse_args()))
