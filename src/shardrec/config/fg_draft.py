"""A whole config from an fg.json, with the starting models that EasyRec's converter offers."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from google.protobuf.json_format import ParseDict, ParseError

from shardrec.config.edits import edit
from shardrec.config.fg_json import Settings, entries_of, features_from, read_fg_json
from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import parse_config
from shardrec.config.text_file import StrPath, read_text
from shardrec.errors import ConfigError, in_config_file, suggest

_AUC = [{"auc": Settings()}]
_GROUP_OF_PREFIX = {"u": "user", "i": "item", "ctx": "combo", "q": "combo", "comb": "combo"}


def config_from_fg(
    path: StrPath,
    settings: Settings,
    *,
    labels: Sequence[str],
    model_type: str,
    embedding_dim: int,
    incol_separator: str,
    num_steps: int,
    is_async: bool,
) -> EasyRecConfig:
    """`settings` are more of the config's fields. What the file itself says wins over arguments."""
    described = read_fg_json(path)
    with in_config_file(path):
        labels = described.get("label_fields", labels)
        if not (labels and isinstance(labels, list) and all(isinstance(x, str) for x in labels)):
            raise ConfigError('Name the labels: give --label, or a list in "label_fields".')
        config = features_from(described, labels, embedding_dim, incol_separator)
        config.data_config.label_fields.extend(labels)
        _merge(
            config, settings | {"model_dir": described.get("model_dir", "experiments/rtp_fg_demo")}
        )
        if model_path := described.get("model_path"):
            with in_config_file(model_path):
                config.MergeFrom(parse_config(read_text(str(model_path))))
        elif model_type := str(described.get("model_type", model_type)):
            _merge(config, _model(model_type, described, labels))
        if not config.HasField("train_config"):
            _merge(config, {"train_config": _training(is_async)})
        _merge(config, {"train_config": {"num_steps": described.get("num_steps", num_steps)}})
        config.export_config.multi_placeholder = False
        edits = described.get("edit_config_json") or []
        for some in edits if isinstance(edits, list) else [edits]:
            if not isinstance(some, dict):
                raise ConfigError("edit_config_json\n  Give a list of objects of paths and values.")
            edit(config, some)
        return config


def _merge(config: EasyRecConfig, settings: Settings) -> None:
    try:
        config.MergeFrom(ParseDict(settings, EasyRecConfig()))
    except ParseError as error:
        raise ConfigError(str(error)) from None


def _training(is_async: bool) -> Settings:
    decay = {
        "initial_learning_rate": 1e-4,
        "decay_steps": 100_000,
        "decay_factor": 0.5,
        "min_learning_rate": 1e-7,
    }
    name = "adam_async_optimizer" if is_async else "adam_optimizer"
    optimizer = {name: {"learning_rate": {"exponential_decay_learning_rate": decay}}}
    return {
        "log_step_count_steps": 200,
        "optimizer_config": [{**optimizer, "use_moving_average": False}],
        "sync_replicas": not is_async,
    }


def _dnn(*units: int) -> Settings:
    return {"hidden_units": list(units)}


def _grouped(entries: list[Settings], groups_of: Callable[[Settings], list[str]]) -> list[Settings]:
    members = defaultdict(list)
    for entry in entries:
        for group in groups_of(entry):
            members[group].append(entry["feature_name"])
    return [
        {"group_name": name, "feature_names": names, "wide_deep": "DEEP"}
        for name, names in members.items()
    ]


def _wide_and_deep(
    entries: list[Settings], sides: Callable[[Settings], list[str]]
) -> list[Settings]:
    groups = sorted(_grouped(entries, sides), key=lambda group: group["group_name"] != "wide")
    return [group | {"wide_deep": group["group_name"].upper()} for group in groups]


def _own_side(entry: Settings) -> list[str]:
    return [entry["group"]] if entry.get("group") in ("wide", "deep") else ["wide", "deep"]


def _tower_of(entry: Settings) -> list[str]:
    prefix = entry["feature_name"].partition("_")[0]
    return [str(entry.get("group", _GROUP_OF_PREFIX.get(prefix, prefix)))]


def _tasks(labels: Sequence[str], *units: int) -> list[Settings]:
    if len(labels) < 2:
        raise ConfigError("This model_type needs two labels: the click's and the conversion's.")
    task = {"dnn": _dnn(*units), "weight": 1, "loss_type": "CLASSIFICATION", "metrics_set": _AUC}
    return [
        {"tower_name": name, "label_name": label, **task}
        for name, label in zip(("ctr", "cvr"), labels, strict=False)
    ]


def _model(kind: str, described: Settings, labels: Sequence[str]) -> Settings:
    # A sequence needs attention or pooling, which only the user can choose.
    entries = [entry for _, entry, sequence in entries_of(described) if not sequence]
    embedding_penalty, own = 1e-5, Settings()
    if kind == "deepfm":
        name, groups = "DeepFM", _wide_and_deep(entries, lambda _: ["wide", "deep"])
        own = {"dnn": _dnn(128, 64, 32), "final_dnn": _dnn(128, 64), "wide_output_dim": 32}
        own["l2_regularization"] = 1e-5
    elif kind == "wide_and_deep":
        name, groups = "WideAndDeep", _wide_and_deep(entries, _own_side)
        own = {"dnn": _dnn(128, 64, 32), "l2_regularization": 1e-5}
    elif kind == "multi_tower":
        name, groups = "MultiTower", _grouped(entries, _tower_of)
        own["towers"] = [{"input": g["group_name"], "dnn": _dnn(256, 192, 128)} for g in groups]
        own |= {"final_dnn": _dnn(192, 128, 64), "l2_regularization": 1e-4}
    elif kind == "esmm":
        name, groups = "ESMM", _grouped(entries, lambda entry: [str(entry.get("group", "all"))])
        own["groups"] = [{"input": g["group_name"], "dnn": _dnn(256, 128, 96, 64)} for g in groups]
        ctr, cvr = (task | {"num_class": 1} for task in _tasks(labels, 128, 96, 64, 32, 16))
        own |= {"ctr_tower": ctr, "cvr_tower": cvr, "l2_regularization": 1e-6}
        embedding_penalty = 5e-5
    elif kind == "dbmtl":
        name, groups = "DBMTL", _grouped(entries, lambda _: ["all"])
        ctr, cvr = (task | {"relation_dnn": _dnn(32)} for task in _tasks(labels, 256, 128, 64, 32))
        own = {"bottom_dnn": _dnn(1024), "expert_dnn": _dnn(256, 128, 64, 32), "num_expert": 8}
        own["task_towers"] = [ctr, cvr | {"relation_tower_names": ["ctr"]}]
        own["l2_regularization"], embedding_penalty = 1e-6, 5e-6
    else:
        kinds = ("deepfm", "wide_and_deep", "multi_tower", "esmm", "dbmtl")
        raise ConfigError(f"There is no model_type {kind}. {suggest(kind, kinds)}")
    model = {"model_class": name, "feature_groups": groups, kind: own}
    metrics = {} if kind in ("esmm", "dbmtl") else {"eval_config": {"metrics_set": _AUC}}
    return {"model_config": model | {"embedding_regularization": embedding_penalty}, **metrics}
