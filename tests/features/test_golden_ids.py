"""From a CSV cell to table rows, as recorded from EasyRec."""

import csv
import json

import numpy as np
import pytest
from support import golden

import shardrec
from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import InputError
from shardrec.features import FeaturePlan
from shardrec.sources import Layout, open_source, windows

CASES = golden("hashing")
# What EasyRec refuses and we take: (kind, type, cell), and a cell that means the same.
ACCEPTED = {
    ("hash", "INT32", "+7"): "7",
    ("identity", "STRING", ""): "-1",
    ("identity", "STRING", "3000000000"): "16",
    ("boundaries", "STRING", ""): "0",
}
# Settings that EasyRec refuses and we take, and the row that the case's cell then gets.
ACCEPTED_SETTINGS = {'vocab_list: ["5", "7"]': 1, "boundaries: [1, 1, 5]": 2}


def listed(value):
    return value if isinstance(value, list) else [value]


def config_of(case):
    default = f"default_val: {json.dumps(case['default_val'])}" if "default_val" in case else ""
    names = [f"c{index}" for index in range(len(listed(case["value"])))]
    fields = [
        f'input_fields {{ input_name: "{name}" input_type: {kind} {default} }}'
        for name, kind in zip(names, listed(case["input_type"]), strict=True)
    ]
    return parse_config(
        f'data_config {{ input_fields {{ input_name: "other" }} {" ".join(fields)} }}'
        f' feature_configs {{ feature_name: "f" input_names: {json.dumps(names)}'
        f" embedding_dim: 4 {case['feature']} }}"
    )


def through_a_file(case, folder):
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(["x", *listed(case["value"])])
    root = Ledger(config_of(case)).root
    layout = Layout.from_config(root.data_config)
    plan = FeaturePlan(root, layout)
    plan.request_ids(plan.feature("f"))
    source = open_source(layout, str(folder / "rows.csv"), plan.columns(labelled=False))
    (window,) = windows(source, batch_size=1)
    return plan.feature("f"), plan.transform(window.table, labelled=False).entries.bags(0)


def in_memory(case):
    row = {f"c{index}": cell for index, cell in enumerate(listed(case["value"]))}
    return shardrec.feature_ids(config_of(case), [row])["f"][0]


@pytest.mark.parametrize("case", [c for c in CASES if "error" not in c], ids=lambda c: c["kind"])
def test_ids_equal_easyrecs(case, tmp_path):
    expected = case["ids"] if "ids" in case else [] if case["id"] is None else [case["id"]]
    feature, bags = through_a_file(case, tmp_path)
    assert feature.buckets == case["buckets"]
    assert bags.ids[bags.ids >= 0].tolist() == in_memory(case) == expected
    if "weights" in case:
        np.testing.assert_allclose(bags.weights, case["weights"], rtol=1e-6)


@pytest.mark.parametrize("case", [c for c in CASES if "error" in c], ids=lambda c: c["kind"])
def test_what_easyrec_refuses_is_refused_or_plainly_meant(case, tmp_path):
    rows = [row for text, row in ACCEPTED_SETTINGS.items() if text in case["feature"]]
    if same := ACCEPTED.get((case["kind"], str(case["input_type"]), str(case["value"]))):
        assert in_memory(case) == in_memory(case | {"value": same})
    elif rows:
        assert in_memory(case) == rows
    else:
        with pytest.raises(InputError):
            through_a_file(case, tmp_path)
