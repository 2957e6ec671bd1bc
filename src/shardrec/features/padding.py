"""A batch as named arrays of plain shapes, for a graph that knows nothing of ragged ones."""

from typing import NamedTuple

import numpy as np

from shardrec.features.base import Feature
from shardrec.features.batch import Bags, Batch
from shardrec.features.cells import places_within
from shardrec.features.plan import FeaturePlan


class InputNames(NamedTuple):
    ids: dict[int, str]
    """By number in `Batch.entries`: what comes before "/ids", "/weights" and "/lengths"."""
    numbers: dict[int, list[tuple[str, int]]]
    """By key in `Batch.numbers`: each feature's input, and its first column."""


def input_names(plan: FeaturePlan) -> InputNames:
    owners: dict[str, object] = {}

    def unique(name: str, owner: object) -> str:
        while owners.setdefault(name, owner) != owner:
            name += "_"
        return name

    def of_ids(feature: Feature, combiner: str) -> str:
        return unique(feature.name + f"/{combiner}" * (combiner != "sum"), (feature, combiner))

    id_requests, number_requests = plan.requests()
    names = InputNames({index: of_ids(*request) for request, index in id_requests.items()}, {})
    for run, key in number_requests.items():
        starts = np.cumsum([0, *(feature.width for feature in run)]).tolist()
        names.numbers[key] = [
            (unique(f"{feature.name}/values", feature), start)
            for feature, start in zip(run, starts, strict=False)
        ]
    return names


def padded_inputs(names: InputNames, batch: Batch) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for index, name in names.ids.items():
        own = _padded(batch.entries.bags(index), batch.lengths.get(index))
        arrays |= {f"{name}/{part}": array for part, array in own.items()}
    for key, features in names.numbers.items():
        parts = np.split(batch.numbers[key], [start for _, start in features[1:]], axis=1)
        arrays |= {name: part.copy() for (name, _), part in zip(features, parts, strict=True)}
    return arrays


def _padded(bags: Bags, lengths: np.ndarray | None) -> dict[str, np.ndarray]:
    """The axes are rows, then a sequence's steps, then the ids that are added up, if several."""
    rows = np.arange(len(bags))
    places = [rows]
    if bags.offsets is not None:
        places = [np.repeat(rows, np.diff(bags.offsets)), places_within(bags.offsets)]
    if bags.steps is not None:
        changes = np.diff(places[0], prepend=-1) | np.diff(bags.steps, prepend=-1)
        starts = np.append(np.flatnonzero(changes), len(bags.ids))
        places = [places[0], bags.steps, places_within(starts)]
    shape = len(bags), *(int(place.max(initial=0)) + 1 for place in places[1:])
    arrays = {"ids": np.full(shape, -1, np.int64)}
    arrays["ids"][*places] = bags.ids
    if bags.weights is not None:
        arrays["weights"] = np.zeros(shape, np.float32)
        arrays["weights"][*places] = bags.weights
    return arrays if lengths is None else arrays | {"lengths": lengths.astype(np.int64)}
