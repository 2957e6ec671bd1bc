"""`shardrec.feature_ids`: the table rows that data would look up."""

import copy
from typing import Any

import numpy as np
import pyarrow as pa

from shardrec.config import expand
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.features.batch import Bags
from shardrec.features.cells import offsets_of
from shardrec.features.plan import FeaturePlan
from shardrec.sources import Layout, conform


def _listed(bags: Bags) -> list[list[int]]:
    offsets = np.arange(len(bags) + 1) if bags.offsets is None else bags.offsets
    present = bags.ids >= 0
    return pa.LargeListArray.from_arrays(
        offsets_of(present)[offsets], bags.ids[present]
    ).to_pylist()


def feature_ids(config: EasyRecConfig, table: Any) -> dict[str, list[list[int]]]:
    """Each embedded feature's ids, a list per row, for Arrow, pandas or a list of dicts.

    It needs only `data_config` and the features, and builds no model and no table.
    """
    root = Ledger(expand(copy.deepcopy(config))).root
    layout = Layout.from_config(root.require("data_config"))
    plan = FeaturePlan(root, layout)
    features = [plan.feature(name) for name in plan.configs]
    numbers = {f.name: plan.request_ids(f) for f in features if f.is_embedded}
    batch = plan.transform(conform(layout, table, plan.columns(labelled=False)), labelled=False)
    return {name: _listed(batch.entries.bags(number)) for name, number in numbers.items()}
