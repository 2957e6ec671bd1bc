"""Features' `boundaries`, from the quantiles of the training data or from a binning table."""

import copy
import json
import logging
import re
from collections.abc import Collection, Mapping

import numpy as np

from shardrec.config import expand
from shardrec.config.expansion import feature_name_of, features_in
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig, FeatureConfig
from shardrec.errors import ConfigError, DataError, InputError, suggest
from shardrec.features.plan import FeaturePlan
from shardrec.features.raw import RawFeature
from shardrec.sources import Field, Layout, input_location, open_source, windows
from shardrec.sources.cells import TYPES
from shardrec.sources.sample import Reservoir

logger = logging.getLogger("shardrec")

SAMPLED_ROWS = 100_000
_BIN = re.compile(r"\s*[(\[][^,]*,([^,]+)[)\]]\s*")


def from_quantiles(config: EasyRecConfig, names: Collection[str], bins: int) -> EasyRecConfig:
    """For the features named, or else for each RawFeature that is embedded."""
    whole = expand(copy.deepcopy(config))
    features = {feature_name_of(feature): feature for feature in features_in(whole)}
    for name in names:
        if name not in features:
            raise InputError(f'--features: there is no "{name}". {suggest(name, features)}')
        if features[name].feature_type not in (FeatureConfig.IdFeature, FeatureConfig.RawFeature):
            raise InputError(f"--features: {name} is neither a RawFeature nor an IdFeature.")
        features[name].feature_type = FeatureConfig.RawFeature
    raw = FeatureConfig.RawFeature
    names = names or [n for n, f in features.items() if f.feature_type == raw and f.embedding_dim]
    if not names:
        raise InputError("No RawFeature has an embedding_dim. Name some features with --features.")
    found = {}
    for name, values in _sampled(whole, names).items():
        if cuts := _cuts(values, bins):
            found[name] = cuts
        else:
            logger.warning("%s has a single value, so it is left as it is.", name)
    return _with_boundaries(config, found)


def from_table(config: EasyRecConfig, table: str) -> EasyRecConfig:
    listed, found = _read_table(table), {}
    features = [f for f in features_in(expand(copy.deepcopy(config))) if f.input_names]
    for feature in features:
        if (column := feature.input_names[0]) in listed:
            found[feature_name_of(feature)] = listed[column]
            if feature.max_val > feature.min_val or feature.normalizer_fn:
                logger.warning(
                    "%s is scaled before it meets its boundaries. If the table is of raw values,"
                    " remove its min_val, max_val and normalizer_fn.",
                    feature_name_of(feature),
                )
    if not found:
        raise DataError(f"{table}: lists the first input of no feature. Check its feature column.")
    if unused := sorted(listed.keys() - {feature.input_names[0] for feature in features}):
        logger.warning("%s: no feature reads %s.", table, ", ".join(unused))
    return _with_boundaries(config, found)


def _with_boundaries(config: EasyRecConfig, found: Mapping[str, list[float]]) -> EasyRecConfig:
    config = copy.deepcopy(config)
    if found.keys() - {feature_name_of(f) for f in features_in(config) if not f.shared_names}:
        expand(config)  # Features that share a declaration cannot have boundaries of their own.
    for feature in features_in(config):
        if (name := feature_name_of(feature)) in found:
            feature.boundaries[:] = found[name]
            if feature.hash_bucket_size:
                feature.hash_bucket_size = 0
            if feature.feature_type != FeatureConfig.SequenceFeature:
                feature.feature_type = FeatureConfig.RawFeature
                for field in ("num_buckets", "vocab_list", "vocab_file"):
                    feature.ClearField(field)
            if not feature.embedding_dim:
                logger.warning("%s has no embedding_dim, which a deep group will need.", name)
    return config


def _sampled(config: EasyRecConfig, names: Collection[str]) -> dict[str, np.ndarray]:
    """An even sample of the values as the boundaries will meet them, which is after any scaling."""
    root = Ledger(config).root
    layout = Layout.from_config(root.require("data_config"))
    plan = FeaturePlan(root, layout)
    numbers = {}
    for name in names:
        feature = plan.feature(name)
        assert isinstance(feature, RawFeature)
        numbers[name] = plan.request_numbers([feature])
    if not (location := input_location(root, "train")):
        raise ConfigError("train_input_path\n  Set it, or give --train_input_path or --table.")
    source = open_source(layout, location, plan.columns(labelled=False))
    reservoir = Reservoir(SAMPLED_ROWS)
    for window in windows(source, batch_size=1, screen=plan.faults):
        # Only here is the line of a bad row known.
        plan.transform(window.table, labelled=False, locate=window.locate)
        reservoir.add(window.table)
    rows = plan.transform(reservoir.rows()[0], labelled=False)
    return {name: rows.numbers[number] for name, number in numbers.items()}


def _cuts(values: np.ndarray, bins: int) -> list[float]:
    """A value on a boundary falls above it, so the least value would leave a bucket empty."""
    distinct = np.unique(values)
    cuts = distinct
    if len(distinct) > bins:
        cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="higher"))
        if cuts[0] == distinct[0]:  # The least value is common, and gets a bucket of its own.
            cuts = np.union1d(cuts, distinct[1:2])
    return [float(str(cut)) for cut in cuts[cuts > distinct[0]]]  # The shortest float32 spelling.


def _read_table(table: str) -> dict[str, list[float]]:
    fields = {name: Field(name, TYPES["STRING"], "") for name in ("feature", "json")}
    separator = "\t" if table.lower().removesuffix(".gz").endswith(".tsv") else ","
    layout = Layout(fields, separator=separator, with_header=True)
    try:
        source = open_source(layout, table, fields)
    except DataError as error:  # The config's settings do not apply to this file.
        way_out = "Save it as UTF-8 CSV with commas, and the header on its first line."
        raise DataError(re.sub(r"Set data_config\..*", way_out, str(error))) from None
    listed = {}
    for window in windows(source, batch_size=1):
        for number, row in enumerate(window.table.to_pylist()):
            if not any(row.values()):
                continue
            try:
                bins = [
                    _BIN.fullmatch(one["value"]) for one in json.loads(row["json"])["bin"]["norm"]
                ]
                edges = [float(match[1] if match else "") for match in bins[:-1]]
            except (ValueError, LookupError, TypeError, RecursionError):
                example = '{"bin": {"norm": [{"value": "(-inf,0.5]"}, {"value": "(0.5,+inf)"}]}}'
                raise DataError(f"{window.locate(number)}: json must be like {example}.") from None
            if edges:
                listed[row["feature"].strip()] = edges
            else:
                logger.warning("%s has a single bin, so it is left as it is.", row["feature"])
    return listed
