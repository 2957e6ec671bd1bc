"""Weighted alternating least squares (Hu et al., 2008; as scaled by Rendle et al., 2022)."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from shardrec.config.checked import number
from shardrec.config.ledger import View
from shardrec.config.schema import EasyRecConfig
from shardrec.kernels import als
from shardrec.kernels.threads import Sharding, cut_by_cost
from shardrec.retrieval.catalogue import Catalogue
from shardrec.retrieval.ids import Lists
from shardrec.retrieval.vectors import UserVectors
from shardrec.sharding import power_bucket

MAX_WIDTH = 1024
_BUCKET_BASE = 4
_ROW_COST = 4  # What a row costs besides its entries, in entries.
_TURNED_AT_ONCE = 4096


def is_wals(config: EasyRecConfig) -> bool:
    return config.model_config.model_class == "WALS"


@dataclass(frozen=True)
class Wals:
    """The objective and its solver. config/schema/retrieval.proto has the formula."""

    embedding_dim: int
    unobserved_weight: float
    regularization: float
    regularization_exponent: float = 1.0
    confidence: str = "LINEAR"
    confidence_scale: float = 1.0
    solver: str = "CONJUGATE_GRADIENT"
    conjugate_gradient_steps: int = 3
    initial_norm: float = 0.1
    recency_boost: float = 0.0
    recency_half_life: float = 10.0

    @classmethod
    def from_config(cls, model: View) -> "Wals":
        model.require("model_class")
        if (other := model.which("model")) not in ("wals", None):
            raise model.error("WALS takes its settings from wals { }, not from this.", other)
        config = model.wals
        limits = {
            "embedding_dim": (1, MAX_WIDTH),
            "unobserved_weight": (0, 1e6),
            "regularization": (1e-9, 1e6),
            "regularization_exponent": (0, 2),
            "confidence_scale": (1e-9, 1e6),
            "conjugate_gradient_steps": (1, MAX_WIDTH),
            "initial_norm": (1e-6, 1e3),
            "recency_boost": (0, 1e3),
            "recency_half_life": (0.1, 1e6),
        }
        numbers: dict[str, Any] = {
            name: number(config, name, least=least, most=most)
            for name, (least, most) in limits.items()
        }
        if config.solver == "CHOLESKY":
            config.dismiss("The solver is CHOLESKY.", "conjugate_gradient_steps")
        if not config.recency_boost:
            config.dismiss("It needs a recency_boost.", "recency_half_life")
        return cls(**numbers, confidence=config.confidence, solver=config.solver)

    def boosted(self, history: Lists, weights: np.ndarray) -> np.ndarray:
        """The rows' weights, with more for each user's latest."""
        if not self.recency_boost:
            return weights
        later = np.repeat(history.offsets[1:] - 1, history.lengths) - np.arange(len(weights))
        boosts = self.recency_boost * np.exp2(-later / self.recency_half_life)
        return (weights * (1 + boosts)).astype(np.float32)

    def confidences(self, weights: np.ndarray) -> np.ndarray:
        scaled = np.log1p(weights) / math.log(2) if self.confidence == "LOG" else weights
        return self.confidence_scale * scaled

    def ridges(self, confidence_sums: Any, others: int) -> Any:
        mass = np.maximum(confidence_sums + self.unobserved_weight * others, 1e-6)
        return self.regularization * mass**self.regularization_exponent


class Side:
    """The users' or the items' rows, and the tasks that threads take in turn.

    Rows are grouped in power buckets of their lengths. The longest go first, so that the last
    tasks are small ones, and the rule table says how finely to cut each bucket.
    """

    def __init__(
        self, lists: Lists, confidences: np.ndarray, others: int, wals: Wals, sharding: Sharding
    ) -> None:
        distinct, places = np.unique(np.maximum(lists.lengths, 1), return_inverse=True)
        buckets = np.array([power_bucket(int(n), _BUCKET_BASE) for n in distinct])[places]
        numbers = np.argsort(-buckets, kind="stable")
        offsets, entries = lists.places(numbers)
        confidences = confidences[entries]
        sums = np.diff(np.concatenate([[0], np.cumsum(confidences, dtype=np.float64)])[offsets])
        with np.errstate(over="ignore"):  # The loss will show it.
            ridges = wals.ridges(sums, others).astype(np.float32)
        self.rows = als.Rows(numbers, offsets, lists.values[entries], confidences, ridges)
        self.tasks = list(_tasks(offsets, buckets[numbers], sharding))


def _tasks(
    offsets: np.ndarray, buckets: np.ndarray, sharding: Sharding
) -> Iterator[tuple[int, int]]:
    costs = offsets + _ROW_COST * np.arange(len(offsets))
    for first, last in pairwise([0, *np.flatnonzero(np.diff(buckets)) + 1, len(buckets)]):
        totals = costs[first : last + 1] - costs[first]
        count = sharding.tasks("als", int(totals[-1]), int(buckets[first]))
        yield from pairwise((first + np.unique(cut_by_cost(totals, count))).tolist())


class Factorization:
    """`users` and `items` are the vectors, which each `sweep` improves in place."""

    def __init__(
        self,
        history: Lists,
        weights: np.ndarray,
        item_count: int,
        wals: Wals,
        seed: int,
        sharding: Sharding,
    ) -> None:
        self._wals, user_count = wals, history.size
        *by_item, sums = als.transpose(*history, wals.boosted(history, weights), item_count)
        confidences = wals.confidences(sums)
        self.by_item = Side(Lists(*by_item), confidences, user_count, wals, sharding)
        *by_user, confidences = als.transpose(*by_item, confidences, user_count)
        self.by_user = Side(Lists(*by_user), confidences, item_count, wals, sharding)
        # Torch's arrays start on a cache line, and NumPy's do not.
        random, width = torch.Generator().manual_seed(seed), wals.embedding_dim
        self.users = torch.zeros(user_count, width).numpy()
        self.items = torch.randn(item_count, width, generator=random).numpy()
        self.items *= wals.initial_norm / math.sqrt(width)

    def sweep(self, pool: ThreadPoolExecutor) -> None:
        self._solve(self.by_user, self.users, self.items, pool)
        self._solve(self.by_item, self.items, self.users, pool)

    def loss(self, pool: ThreadPoolExecutor) -> float:
        """The objective, per distinct interaction."""
        misfit = partial(als.misfit, self.by_user.rows, self.users, self.items)
        loss = sum(_each(misfit, self.by_user, pool))
        loss += self._wals.unobserved_weight * float((_gram(self.users) * _gram(self.items)).sum())
        for side, vectors in ((self.by_user, self.users), (self.by_item, self.items)):
            squares = np.einsum("ij,ij->i", vectors, vectors)[side.rows.numbers]
            loss += float((side.rows.ridges * squares).sum(dtype=np.float64))
        return loss / len(self.by_user.rows.columns)

    def _solve(
        self, side: Side, own: np.ndarray, other: np.ndarray, pool: ThreadPoolExecutor
    ) -> None:
        wals, gram = self._wals, _gram(other)
        if not gram.isfinite().all():  # The caller sees it in the loss.
            return
        spreads, axes = torch.linalg.eigh(gram)
        axes = axes.float()
        # Turning both sides alike changes no score, so they are never turned back.
        for vectors in (own, other):
            for block in torch.from_numpy(vectors).split(_TURNED_AT_ONCE):
                block.copy_(block @ axes)
        diagonal = (wals.unobserved_weight * spreads.clamp(min=0)).float().numpy()[None]
        shared = side.rows, own, other, diagonal
        if wals.solver == "CHOLESKY":
            solve = partial(als.cholesky(wals.embedding_dim), *shared)
        else:
            steps = wals.conjugate_gradient_steps
            solve = partial(als.conjugate_gradient(wals.embedding_dim), *shared, steps)
        _each(solve, side, pool)


def _each(kernel: Callable[[int, int], Any], side: Side, pool: ThreadPoolExecutor) -> list[Any]:
    """Numba's own loops deal tasks out beforehand. A pool gives each to whichever is free."""
    kernel(0, 0)  # Compile on this thread.
    return list(pool.map(kernel, *zip(*side.tasks, strict=True)))


def _gram(vectors: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(vectors)
    return (tensor.T @ tensor).double()


class FoldIn:
    """The `Encoder` of WALS: the exact vector that a user with these items would be trained to.

    Each item of a list counts as one row of the mean weight.
    """

    user_columns = item_columns = ()
    uses_recent = True

    def __init__(self, catalogue: Catalogue, wals: Wals) -> None:
        self._catalogue, self._wals = catalogue, wals

    @cached_property
    def _unobserved(self) -> torch.Tensor:
        return self._wals.unobserved_weight * _gram(self._catalogue.item_vectors)

    @cached_property
    def _weight(self) -> float:
        return float(self._catalogue.weights.mean(dtype=np.float64))

    def users(self, features: pa.RecordBatch, recent: Lists) -> UserVectors:
        wals, items = self._wals, self._catalogue.item_vectors
        vectors = np.empty((recent.size, items.shape[1]), np.float32)
        weights = wals.boosted(recent, np.full(len(recent.values), self._weight))
        for user, own in enumerate(np.split(weights, recent.offsets[1:-1])):
            numbers, places = np.unique(recent.at(user), return_inverse=True)
            confidences = wals.confidences(np.bincount(places, own).astype(np.float64))
            chosen = torch.from_numpy(items[numbers]).double()
            weighted = chosen.T * torch.from_numpy(confidences)
            system = self._unobserved + weighted @ chosen
            system.diagonal().add_(wals.ridges(confidences.sum(), len(items)))
            vectors[user] = torch.linalg.solve(system, weighted.sum(1))
        return UserVectors(vectors)

    def items(self, features: pa.RecordBatch) -> np.ndarray:
        """With no interactions, an item's best vector is zero."""
        return np.zeros((len(features), self._wals.embedding_dim), np.float32)
