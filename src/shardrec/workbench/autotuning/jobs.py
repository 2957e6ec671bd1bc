"""Made-up work for each threaded kernel, done through the code that calls it in a run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.deferred import Deferred
from shardrec.embedding.optimizers import Adam
from shardrec.embedding.spec import Column, Initializer, Output, Table
from shardrec.embedding.tables import Lookup, Tables
from shardrec.features import FeaturePlan
from shardrec.features.batch import Bags, Batch, Entries
from shardrec.features.cells import offsets_of
from shardrec.kernels.threads import Sharding, current_sharding
from shardrec.layers.interactions import factorization_machine, pairwise_dots
from shardrec.layers.projection import project
from shardrec.layers.stack import Layer, through_stack
from shardrec.retrieval.ids import Lists
from shardrec.retrieval.wals import Factorization, Wals
from shardrec.sharding import linear_bucket, power_bucket
from shardrec.sources import Layout

Job = Callable[[], object]
"""It can be run many times, and follows the `Sharding` that is in force."""

_FEATURES = 16
_VOCABULARY = 1 << 16


class Case(NamedTuple):
    """`size` and `second` are about what the kernel will ask its rule table for."""

    size: int
    second: int
    skewed: bool
    random: np.random.Generator

    def ids(self, count: int, among: int = _VOCABULARY) -> np.ndarray:
        """If skewed, an id's odds fall as 1 / id."""
        draws = self.random.random(count)
        return ((among + 1) ** draws - 1 if self.skewed else among * draws).astype(np.int64)

    def shares(self) -> np.ndarray:
        """`size` dealt out to the features. If skewed, the first gets three tenths."""
        odds = 1 / np.arange(1, _FEATURES + 1) if self.skewed else np.ones(_FEATURES)
        return np.ceil(self.size * odds / odds.sum()).astype(np.int64)

    def numbers(self, *shape: int) -> torch.Tensor:
        return torch.from_numpy(self.random.random(shape, np.float32)).clone()  # Torch aligns it.


class _InForce(Sharding):
    """For callers that keep the `Sharding` that they were built with."""

    def tasks(self, kernel: str, size: int, second_size: int) -> int:
        return current_sharding().tasks(kernel, size, second_size)


def _transform(case: Case) -> Job:
    """Hashed words. If skewed, every eighth feature has four of them in a cell."""
    config, columns = EasyRecConfig(), {}
    words = pa.array(case.random.integers(1 << 40, size=_VOCABULARY)).cast(pa.string())
    cells = [words.take(case.ids(case.size)) for _ in range(4)]
    for index in range(case.second):
        name, is_list = f"f{index}", case.skewed and index % 8 == 0
        columns[name] = pc.binary_join_element_wise(*cells, "|") if is_list else cells[index % 4]
        config.data_config.input_fields.add(input_name=name)
        kind = "TagFeature" if is_list else "IdFeature"
        config.feature_config.features.add(
            input_names=[name], feature_type=kind, hash_bucket_size=1 << 20, embedding_dim=8
        )
    root = Ledger(config).root
    plan = FeaturePlan(root, Layout.from_config(root.data_config), sharding=_InForce())
    for name in columns:
        plan.request_ids(plan.feature(name))
    threads = torch.get_num_threads()
    return partial(plan.transform, pa.record_batch(columns), labelled=False, threads=threads)


def _tables(features: Sequence[Bags], width: int) -> tuple[Tables, Batch]:
    """A table for each feature, pooled into one output."""
    output, first_values = Output(width=len(features) * width), Initializer("normal", 0, 0.1)
    for index in range(len(features)):
        table = Table(f"f{index}", 1 << 18, width, first_values)
        output.columns.append(Column(table, index, index * width, 0.0))
    adam = Adam(lambda steps: np.full(len(steps), 1e-3), 0.9, 0.999, lazy=True)
    batch = Batch(len(features[0]), Entries.pack(features), {}, {})
    return Tables([output], lambda _: adam, 0, _InForce()), batch


def _bags(case: Case, ids: Callable[[int], np.ndarray]) -> list[Bags]:
    """One id a row, or if skewed, lists of uneven lengths."""
    shares = case.shares()
    if not case.skewed:
        return [Bags(ids(share)) for share in shares]
    rows = shares.min()
    lengths = (np.bincount(case.ids(share, rows), minlength=rows) for share in shares)
    return [Bags(ids(own.sum()), offsets_of(case.random.permutation(own))) for own in lengths]


def _after_backward(case: Case, ids: Callable[[int], np.ndarray]) -> tuple[Tables, Lookup]:
    tables, batch = _tables(_bags(case, ids), case.second)
    lookup = tables.lookup(batch)
    lookup.values(0).backward(case.numbers(*lookup.values(0).shape))
    return tables, lookup


def _lookup(case: Case, pools: bool) -> Job:
    tables, lookup = _after_backward(case, case.ids)
    tables.apply(tables.gradients(lookup))  # So that the rows exist.
    looked_up = partial(tables.lookup, lookup.batch)
    return (lambda: looked_up().values(0)) if pools else looked_up


def _merge(case: Case) -> Job:
    tables, lookup = _after_backward(case, case.ids)
    return partial(tables.gradients, lookup)


def _update(case: Case) -> Job:
    tables, lookup = _after_backward(case, case.random.permutation)
    return partial(tables.apply, tables.gradients(lookup))


def _read(case: Case) -> Job:
    """If skewed, the last third of the rows are new, so their first values are worked out."""
    tables, lookup = _after_backward(case, case.random.permutation)
    tables.apply(tables.gradients(lookup))
    (rows,) = lookup.gathered
    order = np.lexsort((case.random.random(len(rows.ids)), rows.tables))
    is_new = case.skewed & (np.arange(len(order)) > 2 * len(order) // 3)
    return partial(rows.store.read, rows.tables, rows.ids[order] + is_new * len(order), tables.step)


def _project(case: Case) -> Job:
    """Small categories, of one size or, if skewed, of very different ones."""
    most, width = case.size // 8, 32
    sizes = np.geomspace(4, most, case.second) if case.skewed else [most // 4] * case.second
    tables, batch = _tables([Bags(case.ids(case.size, int(own))) for own in sizes], width)
    kernel = case.numbers(case.second * width, 256).requires_grad_()
    gradient = case.numbers(case.size, 256)

    def run() -> None:
        (output,) = tables.lookup(batch).outputs
        assert isinstance(output, Deferred)
        torch.autograd.grad(project(output, kernel), kernel, gradient)

    return run


def _both_ways(case: Case, layer: Callable[[torch.Tensor], torch.Tensor], *shape: int) -> Job:
    x = case.numbers(*shape).requires_grad_()
    gradient = case.numbers(*layer(x).shape)
    return lambda: torch.autograd.grad(layer(x), x, gradient)


def _batch_norm(case: Case) -> Job:
    layers = [
        Layer(None, case.numbers(case.second), case.numbers(case.second), epsilon=1e-3, relu=True)
    ]
    shape = case.size // case.second, case.second
    return _both_ways(case, lambda x: through_stack(x, layers), *shape)


def _pairwise(case: Case) -> Job:
    shape = case.size // (_FEATURES * case.second), _FEATURES, case.second
    first = case.numbers(shape[0], case.second).requires_grad_()
    layers = factorization_machine, partial(pairwise_dots, first)
    jobs = [_both_ways(case, layer, *shape) for layer in layers]
    return lambda: [job() for job in jobs]


def _als(case: Case) -> Job:
    """A sweep. Every user has `second` items, whose popularity may be skewed."""
    length, users = case.second, max(case.size // case.second, 1)
    items = max(users, length)
    drawn = np.sort(case.ids(users * length, items).reshape(users, length))
    distinct = (drawn + np.arange(length)).astype(np.int32).ravel()
    history = Lists(np.arange(users + 1) * length, distinct)
    matrix = history, np.ones(len(distinct), np.float32), items + length
    # The solver cuts its work up once, as it is built.
    solver = cache(partial(Factorization, *matrix, Wals(32, 0.1, 0.01), 0))
    pool = ThreadPoolExecutor(torch.get_num_threads())
    return lambda: solver(current_sharding()).sweep(pool)


BASE = 4
"""Of the power buckets of first sizes."""


class Kernel(NamedTuple):
    job: Callable[[Case], Job]
    powers: range
    """The first size is measured at 2 * BASE**power, the middle of a bucket."""
    seconds: Sequence[int] = (4, 16, 32)
    bucket: Callable[[int], int] = partial(linear_bucket, width=8)
    """Of a second size."""
    skews: Sequence[bool] = (False, True)


# The cost of the dense layers does not depend on their data, so they have no skewed case.
KERNELS = {
    "transform": Kernel(_transform, range(6, 8), (8, 32), partial(linear_bucket, width=16)),
    "dedupe": Kernel(partial(_lookup, pools=False), range(4, 9), (16,)),
    "pool": Kernel(partial(_lookup, pools=True), range(4, 9)),
    "merge": Kernel(_merge, range(4, 9)),
    "read": Kernel(_read, range(4, 8)),
    "update": Kernel(_update, range(4, 8)),
    "batch_norm": Kernel(
        _batch_norm, range(6, 11), (64, 256), partial(linear_bucket, width=128), (False,)
    ),
    "pairwise": Kernel(_pairwise, range(6, 11), (8, 16, 32), skews=(False,)),
    "project": Kernel(_project, range(5, 7), (12, 24)),
    "als": Kernel(_als, range(6, 10), (12, 128, 2048), partial(power_bucket, base=4)),
}
