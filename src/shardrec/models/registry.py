"""The model classes. A family's file is imported only when a config names it."""

from collections.abc import Callable
from pkgutil import resolve_name

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.models.context import Context, Network

# model_class: (its field in model_config, its builder under shardrec.models)
MODEL_CLASSES = {
    "AutoInt": ("autoint", "ranking.autoint:build"),
    "CMBF": ("cmbf", "multimodal.cmbf:build"),
    "CoMetricLearningI2I": ("metric_learning", "matching.metric_learning:build"),
    "DAT": ("dat", "matching.dat:build"),
    "DBMTL": ("dbmtl", "multi_task.dbmtl:build"),
    "DCN": ("dcn", "ranking.dcn:build"),
    "DLRM": ("dlrm", "ranking.dlrm:build"),
    "DSSM": ("dssm", "matching.dssm:build"),
    "DSSM_SENet": ("dssm_senet", "matching.dssm:build_with_senet"),
    "DeepFM": ("deepfm", "ranking.deepfm:build"),
    "DropoutNet": ("dropoutnet", "matching.dropoutnet:build"),
    "DummyModel": ("dummy", "ranking.dummy:build"),
    "ESMM": ("esmm", "multi_task.esmm:build"),
    "FM": ("fm", "ranking.fm:build"),
    "MIND": ("mind", "matching.mind:build"),
    "MMoE": ("mmoe", "multi_task.mmoe:build"),
    "MatchModel": ("model_params", "matching.backbone:build"),
    "MultiTaskModel": ("model_params", "backbone.models:build_multi_task"),
    "MultiTower": ("multi_tower", "ranking.multi_tower:build"),
    "MultiTowerBST": ("multi_tower", "ranking.multi_tower:build_with_bst"),
    "MultiTowerDIN": ("multi_tower", "ranking.multi_tower:build_with_din"),
    "MultiTowerRecall": ("multi_tower_recall", "matching.multi_tower_recall:build"),
    "PDN": ("pdn", "matching.pdn:build"),
    "PLE": ("ple", "multi_task.ple:build"),
    "RankModel": ("model_params", "backbone.models:build_ranking"),
    "RocketLaunching": ("rocket_launching", "ranking.rocket_launching:build"),
    "SASRec": ("sasrec", "matching.sasrec:build"),
    "SimpleMultiTask": ("simple_multi_task", "multi_task.simple:build"),
    "Uniter": ("uniter", "multimodal.uniter:build"),
    "WALS": ("wals", "matching.factorization:build"),
    "WideAndDeep": ("wide_and_deep", "ranking.wide_and_deep:build"),
}


def find_builder(model: View) -> tuple[View, Callable[[Context], Network]]:
    """The settings and the builder of the config's `model_class`."""
    name = model.require("model_class")
    if name not in MODEL_CLASSES:
        raise model.error(f'There is no "{name}". {suggest(name, MODEL_CLASSES)}', "model_class")
    field, builder = MODEL_CLASSES[name]
    if (other := model.which("model")) not in (field, None):
        raise model.error(f"{name} takes its settings from {field} {{ }}, not from this.", other)
    return getattr(model, field), resolve_name(f"shardrec.models.{builder}")
