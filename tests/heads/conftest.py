import pytest
import torch
from google.protobuf import text_format

from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.heads import Targets
from shardrec.models.objectives import esmm_head, multi_task_head, ranking_head

DATA = """
    label_fields: ["label", "second", "soft"]
    input_fields { input_name: "group" } input_fields { input_name: "scene" }
"""


@pytest.fixture
def build():
    """Builds a head from model_config text. Its `findings` are the ledger's, by path."""

    def build(model="", metrics=(), data=""):
        sets = " ".join(f"metrics_set {{ {metric} }}" for metric in metrics)
        text = (
            f"model_config {{ {model} }} eval_config {{ {sets} }} data_config {{ {DATA} {data} }}"
        )
        ledger = Ledger(text_format.Parse(text, EasyRecConfig()))
        root = ledger.root
        kind = root.model_config.which("model")
        if kind == "esmm":
            esmm = root.model_config.esmm
            head = esmm_head(root, esmm.ctr_tower, esmm.cvr_tower)
        elif kind:
            head = multi_task_head(root, getattr(root.model_config, kind).task_towers)
        else:
            head = ranking_head(root)
        head.findings = {
            finding.path: finding
            for finding in ledger.findings()
            if finding.path.startswith(("model_config.", "eval_config."))
        }
        return head

    return build


@pytest.fixture
def targets():
    def targets(label, weights=None, group=None, flags=None, **labels):
        labels = {"label": label, **labels}
        return Targets(
            {name: torch.tensor(values, dtype=torch.float32) for name, values in labels.items()},
            None if weights is None else torch.tensor(weights, dtype=torch.float32),
            {} if group is None else {"group": torch.tensor(group)},
            {key: torch.tensor(values) for key, values in (flags or {}).items()},
        )

    return targets
