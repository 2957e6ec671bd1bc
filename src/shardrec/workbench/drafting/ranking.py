"""A config that predicts one or several labels from the other columns of a file."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from shardrec.errors import DataError, InputError
from shardrec.sources import Field, open_source
from shardrec.sources.cells import TYPES, Faults
from shardrec.sources.times import format_fault, to_seconds
from shardrec.workbench.drafting import recipes
from shardrec.workbench.drafting.columns import Column, describe, feature_name
from shardrec.workbench.drafting.form import find_layout, form_settings
from shardrec.workbench.drafting.labels import Label, column_names, read_labels
from shardrec.workbench.drafting.leaks import explained_share, leak_limits
from shardrec.workbench.drafting.sample import Sample, take_sample
from shardrec.workbench.drafting.spelling import words_of
from shardrec.workbench.drafting.text import Settings, quoted

logger = logging.getLogger("shardrec")

MIN_ROWS = 20
_EVENT_WORDS = {"time", "timestamp", "ts", "event", "created", "dt", "ds", "datetime", "date"}
_NO_EVENT = re.compile(
    r"(?i)birth|dob|born|sign.?up|regist|join|expir|release|publish|launch|since"
)


@dataclass(frozen=True)
class Options:
    """What the user says of the file, beyond its labels."""

    time: str | None = None
    time_format: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    columns: Sequence[str] = ()
    separator: str | None = None
    encoding: str = "utf-8"


def draft_ranking(
    path: str,
    given_labels: Sequence[str],
    eval_path: str | None,
    model: str | None,
    model_dir: str,
    options: Options,
) -> tuple[Settings, list[Column]]:
    named = [name for given in given_labels for name in column_names(given)]
    layout = find_layout(path, named, options.separator, options.encoding, options.columns)
    sample = take_sample(path, layout)
    labels = [label for given in given_labels for label in read_labels(sample, given)]
    if len(names := {label.name for label in labels}) < len(labels):
        raise InputError("--label names one column twice. A column can give one label.")
    family = recipes.family_of(model, labels)
    columns = describe_all(sample, [name for name in sample.columns if name not in names], options)
    _leave_out_leaks(sample, columns, labels)
    used = settle(sample, columns, options)
    if not used:
        raise DataError(f"{path}: no column is left to learn from. Name some with --keep.")
    holdout, share = (None, 0.0) if eval_path else _holdout(sample, columns, labels, options)
    read = [c for c in columns if not c.left_out or c.name == (holdout or {}).get("time_field")]
    fields = input_fields(sample, [*labels, *read])
    if eval_path:
        _check_evaluation_file(sample, eval_path, [*names, *(column.name for column in used)])
    rows = round(sample.total * (1 - share))
    schedule = recipes.Schedule.of(rows, sum(len(c.words) for c in used if c.words is not None))
    features, deep, wide = _features(used)
    about = [f"Drafted by `shardrec init` from {len(sample):,} of {_count(sample)} rows."]
    about += [f"The label {quoted(label.name)} is {label.meaning}." for label in labels]
    about += [f"Left out {quoted(c.name)}: {c.left_out}." for c in columns if c.left_out]
    data = form_settings(layout) | skipping(sample, labels)
    data |= {"batch_size": schedule.batch_size, "num_epochs": schedule.epochs, "holdout": holdout}
    data |= {"label_fields": [label.name for label in labels], "input_fields": fields}
    config = {
        "#": "\n".join(about),
        "train_input_path": path,
        "eval_input_path": eval_path,
        "model_dir": model_dir,
        "data_config": data,
        "feature_config": {"features": features},
        "model_config": recipes.model_config(family, labels, deep, wide, rows),
        "train_config": schedule.train_config(),
        "eval_config": {"metrics_set": recipes.metrics_of(labels[0])} if len(labels) == 1 else None,
        "export_config": schedule.export_config(),
    }
    return config, columns


def _count(sample: Sample) -> str:
    return f"{'about ' * (sample.total > len(sample))}{sample.total:,}"


def describe_all(sample: Sample, names: Sequence[str], options: Options) -> list[Column]:
    """`time_format` is for the `time` column, and for dates that could be read in two ways."""
    if fault := format_fault(options.time_format or ""):
        raise InputError(f"--time_format: {fault}")
    time, columns = options.time and sample.name_of(options.time), []
    for name in names:
        column, faults = describe(sample, name), Faults()
        is_ambiguous = column.kind == "date" and column.values is None
        if options.time_format and (is_ambiguous or name == time):
            to_seconds(sample.columns[name], options.time_format, faults)
            if faults:
                raise DataError(f"{sample.path}, column {quoted(name)}: {faults[min(faults)]}")
            column = describe(sample, name, options.time_format)
        elif name == time and column.kind != "date":  # Days or steps will do to put rows in order.
            column.values = to_seconds(sample.columns[name], "", faults)
        if name == time and (faults or column.values is None):
            cause = column.left_out if is_ambiguous else "it is not all times. Give --time_format"
            raise DataError(f"{sample.path}: --time cannot be {quoted(name)}: {cause}.")
        columns.append(column)
    return columns + [Column(name, "other", left_out=why) for name, why in sample.unread.items()]


def settle(sample: Sample, columns: list[Column], options: Options) -> list[Column]:
    """The columns to learn from, after the user's say. Warns of the others."""
    ignored, kept = ({*map(sample.name_of, given)} for given in (options.ignore, options.keep))
    for column in columns:
        if column.name in ignored:
            column.left_out = "--ignore names it"
        elif column.name in kept and column.features:
            column.left_out = ""
        elif column.left_out:
            logger.warning("Left out %s: %s.", quoted(column.name), column.left_out)
        if column.doubt and not column.left_out:
            logger.warning("Check %s: %s.", quoted(column.name), column.doubt)
    return [column for column in columns if not column.left_out]


def _leave_out_leaks(sample: Sample, columns: list[Column], labels: Sequence[Label]) -> None:
    candidates = [column for column in columns if not column.left_out]
    for column in candidates:
        for label in labels:
            text = sample.columns[column.name]
            share = explained_share(text, column.values, label.values, label.classes)
            found = f"alone it explains {share:.0%} of {quoted(label.name)}"
            sure, likely = leak_limits(label.classes)
            if share >= sure and len(candidates) > 1:
                column.left_out = (
                    f"it leaks the label: {found}. If it is known beforehand, name it in --keep"
                )
            elif share >= likely:
                column.doubt = f"it may leak the label: {found}. If so, name it in --ignore"


def _holdout(
    sample: Sample, columns: list[Column], labels: Sequence[Label], options: Options
) -> tuple[Settings, float]:
    """A fifth of the rows, or of a large file fewer, since 100,000 are enough to judge by."""
    if sample.total < MIN_ROWS:
        cause = f"{sample.total} rows are too few to hold some out"
        raise DataError(f"{sample.path}: {cause}. Give {MIN_ROWS} or more, or --eval_input_path.")
    share = round(float(np.clip(100_000 / sample.total, 0.01, 0.2)), 2)
    if (time := _event_time(sample, columns, options)) and time.values is not None:
        since, found = cut_by_time(time.values, share)
        sides = [
            label.values[(time.values >= since) == late] for label in labels for late in (0, 1)
        ]
        if found <= 0.5 and all(len(np.unique(side[~np.isnan(side)])) > 1 for side in sides):
            about = f"With no eval file, the latest {found:.0%} of the rows are held out."
            return {"#": about, "time_field": time.name, "since": written(time, since)}, found
        cause = f"no time in {quoted(time.name)} leaves a fair share, with varied labels, after it"
        if options.time:
            raise DataError(f"{sample.path}: {cause}. Leave --time out, or give --eval_input_path.")
        logger.warning("Rows are held out at random, since %s.", cause)
    about = "With no eval file, these rows are held out: at random, and the same in every run."
    return {"#": about, "share": share}, share


def cut_by_time(times: np.ndarray, share: float) -> tuple[float, float]:
    """The time from which about that share of the rows is, and the share that it really is."""
    since = float(np.nanquantile(times, 1 - share, method="higher"))
    since = float(np.floor(since)) if since > 1e8 else since
    return since, float(np.mean(times >= since))


def written(time: Column, moment: float) -> str:
    if time.kind != "date":
        return np.format_float_positional(moment, trim="-")
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _event_time(sample: Sample, columns: list[Column], options: Options) -> Column | None:
    """A birthday is a date too, but says nothing of when a row happened."""
    if options.time:
        return next((c for c in columns if c.name == sample.name_of(options.time)), None)
    dates = [
        column
        for column in columns
        if column.kind == "date" and column.values is not None and not _NO_EVENT.search(column.name)
        if np.isnan(column.values).mean() < 0.01
    ]
    return max(dates, key=lambda c: len(_EVENT_WORDS & {*words_of(c.name)}), default=None)


def input_fields(sample: Sample, read: Sequence[Column | Label]) -> list[Settings]:
    """In the file's order. With no header, every column is listed."""
    declared = {column.name: column.declared for column in read}
    names = sample.layout.fields or [name for name in sample.columns if name in declared]
    return [{"input_name": name, **declared.get(name, {})} for name in names]


def skipping(sample: Sample, labels: Sequence[Label]) -> Settings:
    """The settings that let training pass over bad rows, if the sample has any."""
    unlabelled = np.zeros(len(sample), bool)
    for label in labels:
        unlabelled |= (gaps := np.isnan(label.values))
        if gaps.any():
            message = "The label %s is missing in %.2g%% of the rows. Training will skip them."
            logger.warning(message, quoted(label.name), 100 * gaps.mean())
    if not (share := sample.bad_share + unlabelled.mean()):
        return {}
    return {"ignore_error": True, "max_skipped_share": round(min(2 * share + 0.05, 1), 2)}


def _check_evaluation_file(sample: Sample, path: str, names: Sequence[str]) -> None:
    from dataclasses import replace

    fields = sample.layout.fields or {name: Field(name, TYPES["STRING"], "") for name in names}
    open_source(replace(sample.layout, fields=fields), path, names)


def _features(columns: list[Column]) -> tuple[list[Settings], Settings, list[str]]:
    """The features, the group of them all, and the names of those that are no sequence."""
    deep, wide, attended = [], [], []
    for column in columns:
        for feature in column.features:
            name = feature_name(column, feature)
            if column.kind != "sequence":
                deep.append(name)
                wide.append(name)
            elif key := _key_of(column, columns):
                own, key_name = key.features[0], feature_name(key, key.features[0])
                own["hash_bucket_size"] = max(own["hash_bucket_size"], feature["hash_bucket_size"])
                own["embedding_name"] = key_name
                pair = {"key": key_name, "hist_seq": name}
                attended.append(
                    {"group_name": name, "seq_att_map": pair, "need_key_feature": False}
                )
                feature["key"] = own
            else:
                feature["sequence_combiner"] = {"attention": {}}
                deep.append(name)
    for feature in (feature for column in columns for feature in column.features):
        if own := feature.pop("key", None):
            feature |= {field: own[field] for field in ("hash_bucket_size", "embedding_name")}
    return (
        listed(columns, recipes.WIDTH),
        {"feature_names": deep, "sequence_features": attended},
        wide,
    )


def _key_of(sequence: Column, columns: list[Column]) -> Column | None:
    """The column of ids that the steps are of, if its name or its values say so."""
    assert sequence.words is not None
    best, score = None, 0.5
    for column in columns:
        if column.kind in ("id", "category") and column.words is not None:
            shared = pc.is_in(column.words, sequence.words).true_count
            overlap = shared / max(len(column.words), len(sequence.words))
            overlap += bool({*words_of(column.name)} & {*words_of(sequence.name)} - {"id"}) / 2
            best, score = (column, overlap) if shared and overlap > score else (best, score)
    return best


def listed(columns: Sequence[Column], width: int) -> list[Settings]:
    """The entries of `features`. Columns with equal settings are written once."""
    entries: list[Settings] = []
    alike: dict[str, Settings] = {}
    for column in columns:
        for feature in column.features:
            name = feature_name(column, feature)
            own = {field: value for field, value in feature.items() if field != "suffix"}
            if name == column.name and (first := alike.get(repr(own))):
                first["shared_names"].append(name)
                continue
            entry = {
                "input_names": column.name,
                "feature_name": None,
                **own,
                "embedding_dim": width,
            }
            entries.append(entry | {"shared_names": []})
            if name == column.name:
                alike[repr(own)] = entries[-1]
            else:
                entries[-1]["feature_name"] = name
    return entries
