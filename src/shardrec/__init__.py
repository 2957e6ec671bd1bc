"""Train recommenders from one config file.

The public names are those in `__all__` here, and in `config`, `errors`, `records`, `sharding` and
`spark`. Every other module is private, and may change.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shardrec.artifacts.promotion import promote, rollback
    from shardrec.config import load_config
    from shardrec.features.inspection import feature_ids
    from shardrec.models.backbone.registry import register_layer
    from shardrec.serving.follower import Follower
    from shardrec.serving.indexing import index
    from shardrec.serving.predictor import Predictor, load
    from shardrec.serving.two_stages import TwoStages
    from shardrec.training.evaluation import evaluate
    from shardrec.training.exporting import export
    from shardrec.training.train import train
    from shardrec.workbench.checking.check import check
    from shardrec.workbench.comparison.compare import compare
    from shardrec.workbench.importing.checkpoint import import_checkpoint
    from shardrec.workbench.insight.against import DataLimits

__all__ = [
    "DataLimits",
    "Follower",
    "Predictor",
    "TwoStages",
    "check",
    "compare",
    "evaluate",
    "export",
    "feature_ids",
    "import_checkpoint",
    "index",
    "load",
    "load_config",
    "promote",
    "register_layer",
    "rollback",
    "train",
]

# OpenMP's long default spin makes steps several times slower on a busy machine. It reads this
# when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# Imported on first use, so that the light commands never wait for torch.
_HOMES = {
    "DataLimits": "workbench.insight.against",
    "Follower": "serving.follower",
    "Predictor": "serving.predictor",
    "TwoStages": "serving.two_stages",
    "check": "workbench.checking.check",
    "compare": "workbench.comparison.compare",
    "evaluate": "training.evaluation",
    "export": "training.exporting",
    "feature_ids": "features.inspection",
    "import_checkpoint": "workbench.importing.checkpoint",
    "index": "serving.indexing",
    "load": "serving.predictor",
    "load_config": "config",
    "promote": "artifacts.promotion",
    "register_layer": "models.backbone.registry",
    "rollback": "artifacts.promotion",
    "train": "workbench.insight.diagnosed_training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shardrec' has no attribute {name!r}")
    return getattr(import_module(f"shardrec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
