"""RTP's fg.json, which describes generated features, as a config's input fields and features."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError

from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import parse_json
from shardrec.config.text_file import StrPath, read_text
from shardrec.errors import ConfigError, in_config_file, suggest

Settings = dict[str, Any]
APPLIED = "!"  # Before fg_json_path, EasyRec's sign that the config holds its features already.
_TYPES = [f"{kind}_feature" for kind in ("id", "raw", "lookup", "match", "combo", "overlap")]
_WEIGHT_SEPARATOR = "\x05"


def read_fg_json(path: StrPath) -> Settings:
    with in_config_file(path):
        description = parse_json(read_text(path))
        if not isinstance(description, dict) or not isinstance(description.get("features"), list):
            raise ConfigError('An fg.json is one JSON object with a list named "features".')
        return description


def is_pending(config: EasyRecConfig) -> bool:
    return bool(config.fg_json_path) and not config.fg_json_path.startswith(APPLIED)


def apply_fg_json(config: EasyRecConfig) -> None:
    """Take the input fields and features from `fg_json_path`, unless that has been done.

    As in EasyRec, features that are written in `feature_config` stay.
    """
    if not is_pending(config):
        return
    with in_config_file(path := config.fg_json_path):
        generated = features_from(read_fg_json(path), config.data_config.label_fields)
    if config.data_config.input_fields or config.feature_configs:
        logging.getLogger("shardrec").warning(
            "%s takes the place of data_config.input_fields and feature_configs.", path
        )
    config.data_config.ClearField("input_fields")
    config.ClearField("feature_configs")
    config.MergeFrom(generated)
    config.fg_json_path = APPLIED + path


def order_inputs_by(config: EasyRecConfig, path: StrPath) -> None:
    """Have a trained model read rows that are packed in the order of another fg.json."""
    data = config.data_config
    declared = {field.input_name: field for field in data.input_fields}
    with in_config_file(path):
        names = []
        for place, entry, sequence in entries_of(read_fg_json(path)):
            with _blaming(place):
                name = entry["feature_name"]
                # RTP puts two underscores after a sequence's name, and EasyRec's converter one.
                joined = [f"{sequence}{mark}{name}" for mark in ("__", "_")] if sequence else [name]
                names.append(next((one for one in joined if one in declared), joined[0]))
    ordered = type(data)()
    for name in [*data.label_fields, *names]:
        ordered.input_fields.append(declared.get(name, type(data).Field(input_name=name)))
    data.ClearField("input_fields")
    data.MergeFrom(ordered)


def entries_of(description: Settings) -> Iterator[tuple[str, Settings, str]]:
    """Each feature that reaches the data: where it stands, its settings and its sequence's name."""
    for index, entry in enumerate(description["features"]):
        place = f"features[{index}]"
        with _blaming(place):
            if entry.get("stub_type"):
                continue
            found = [(place, entry, "")]
            if "feature_name" not in entry and "sequence_name" in entry:
                found = [
                    (f"{place}.features[{at}]", member, entry["sequence_name"])
                    for at, member in enumerate(entry["features"])
                    if not member.get("stub_type")
                ]
        yield from found


def features_from(
    description: Settings, labels: Sequence[str], embedding_dim: int = 16, separator: str = "\x03"
) -> EasyRecConfig:
    """A config of input fields and features alone. `separator` parts the values of one feature."""
    config, dim = EasyRecConfig(), description.get("embedding_dim", embedding_dim)
    fields, features = config.data_config.input_fields, config.feature_config.features
    for label in labels:
        fields.add(input_name=label, input_type="INT32", default_val="0")
    for place, entry, sequence in entries_of(description):
        with _blaming(place):
            name = f"{sequence}_{entry['feature_name']}" if sequence else entry["feature_name"]
            field, feature = {"input_name": name}, {"input_names": [name], "separator": separator}
            if entry["feature_type"] not in _TYPES:
                kind = str(entry["feature_type"])
                raise ValueError(f"There is no feature_type {kind}. {suggest(kind, _TYPES)}")
            (_describe_steps if sequence else _describe)(entry, dim, field, feature)
            ParseDict(field, fields.add())
            ParseDict(feature | _copied(entry, embedding_name="shared_name"), features.add())
            if "extra_combo_info" in entry:
                ParseDict(_combo(name, entry["extra_combo_info"], dim), features.add())
    return config


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ConfigError(f"{place}\n  {error.args[0]} must be set.") from None
    except (ParseError, ValueError) as error:
        raise ConfigError(f"{place}\n  {error}") from None
    except (AttributeError, TypeError) as error:
        raise ConfigError(f"{place}\n  A value here is of the wrong type: {error}.") from None


def _copied(entry: Mapping[str, Any], *names: str, **renamed: str) -> Settings:
    pairs = {name: name for name in names} | renamed
    return {ours: entry[theirs] for ours, theirs in pairs.items() if theirs in entry}


def _dim(entry: Settings, default: int) -> Settings:
    return {"embedding_dim": entry.get("embedding_dimension", entry.get("embedding_dim", default))}


def _describe(entry: Settings, dim: int, field: Settings, feature: Settings) -> None:
    kind = entry["feature_type"].removesuffix("_feature")
    is_looked_up = kind in ("lookup", "match")
    if kind == "raw" or (is_looked_up and not entry.get("needDiscrete", True)):
        _describe_number(entry, dim, field, feature)
        return
    is_single = {
        "id": not entry.get("is_multi"),
        "overlap": entry.get("method") not in ("common_word_divided", "diff_word_divided"),
    }.get(kind)
    feature["feature_type"] = "IdFeature" if is_single else "TagFeature"
    if kind == "id" and not is_single and entry.get("kv_separator"):
        feature["kv_separator"] = entry["kv_separator"]
    if is_looked_up and entry.get("needWeighting"):
        feature["kv_separator"] = _WEIGHT_SEPARATOR
    feature |= _dim(entry, dim) | _table(entry, field) | {"combiner": entry.get("combiner", "sum")}


def _describe_number(entry: Settings, dim: int, field: Settings, feature: Settings) -> None:
    feature |= _copied(entry, "normalizer_fn")
    if "bucketize_boundaries" in entry:  # RTP has put the number in its bucket already.
        is_multi = entry.get("is_multi") or entry.get("matchType") == "multihit"
        field["input_type"] = "STRING" if is_multi else "INT32"
        feature["feature_type"] = "TagFeature" if is_multi else "IdFeature"
        feature["num_buckets"] = len(entry["bucketize_boundaries"].split(",")) + 1
        feature |= _dim(entry, dim)
        return
    feature |= {"feature_type": "RawFeature"} | _numbers(entry, field)
    field["input_type"] = "STRING" if "raw_input_dim" in feature else "DOUBLE"
    if "boundaries" in entry:
        feature |= _dim(entry, dim)


def _describe_steps(entry: Settings, dim: int, field: Settings, feature: Settings) -> None:
    feature |= {"feature_type": "SequenceFeature"} | _dim(entry, dim)
    if entry["feature_type"] == "raw_feature":
        feature |= {"sub_feature_type": "RawFeature"} | _numbers(entry, field)
    else:
        feature |= {"sub_feature_type": "IdFeature", "combiner": entry.get("combiner", "sum")}
        feature |= _table(entry, field)


def _numbers(entry: Settings, field: Settings) -> Settings:
    field["default_val"] = str(entry.get("default_value", "0.0"))
    width = entry.get("value_dimension", 1)
    return _copied(entry, "boundaries") | ({"raw_input_dim": width} if width > 1 else {})


def _table(entry: Settings, field: Settings) -> Settings:
    """How values become rows of a table."""
    ways = ("hash_bucket_size", "vocab_file", "vocab_list", "num_buckets")
    if (way := next((way for way in ways if way in entry), None)) is None:
        raise ValueError(f"Set one of {', '.join(ways)}.")
    table = _copied(entry, way, "max_partitions")
    if way == "num_buckets":
        field["default_val"] = str(entry.get("default_value", "0"))
    growth = {k: v for k, v in _copied(entry, "filter_freq", "steps_to_live").items() if v >= 0}
    if way == "hash_bucket_size" and growth:
        table |= {"ev_params": growth, "hash_bucket_size": 2**63 - 1}
    return table


def _combo(name: str, entry: Settings, dim: int) -> Settings:
    inputs = [name, *entry["feature_names"]]
    return {
        "input_names": inputs,
        "feature_name": entry.get("final_feature_name", f"combo__{'_'.join(inputs)}"),
        "feature_type": "ComboFeature",
        "combiner": entry.get("combiner", "mean"),
        **_dim(entry, dim),
        **_table(entry, {}),
    }
