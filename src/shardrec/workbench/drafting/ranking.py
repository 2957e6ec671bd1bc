"""A config that predicts one or several labels from the other columns of a file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from shardrec.errors import DataError, InputError
from shardrec.sources import Field, open_source
from shardrec.sources.cells import TYPES
from shardrec.workbench.drafting import recipes
from shardrec.workbench.drafting.columns import Column
from shardrec.workbench.drafting.features import arrange, listed
from shardrec.workbench.drafting.form import find_layout, form_settings
from shardrec.workbench.drafting.labels import Label, column_names, read_labels
from shardrec.workbench.drafting.leaks import explained_share, leak_limits
from shardrec.workbench.drafting.sample import Sample, take_sample
from shardrec.workbench.drafting.saving import Draft, write_config
from shardrec.workbench.drafting.survey import (
    Options,
    describe_all,
    event_time,
    input_fields,
    settle,
)
from shardrec.workbench.drafting.text import Settings, quoted

logger = logging.getLogger("shardrec")

MIN_ROWS = 20


def draft(
    path: str,
    given_labels: Sequence[str],
    eval_path: str | None,
    model: str | None,
    file: Path,
    options: Options,
) -> Draft:
    named = [name for given in given_labels for name in column_names(given)]
    layout = find_layout(path, named, options.separator, options.encoding, options.columns)
    sample = take_sample(path, layout, layout.max_skipped_share)
    labels = [label for given in given_labels for label in read_labels(sample, given)]
    if len(names := {label.name for label in labels}) < len(labels):
        raise InputError("--label names one column twice. A column can give one label.")
    family, skips = recipes.family_of(model, labels), skipping(sample.bad_share, labels)
    sample, labels = _labelled(sample, labels)
    columns = describe_all(sample, [name for name in sample.columns if name not in names], options)
    _leave_out_leaks(sample, columns, labels)
    used = settle(columns, options)
    if not used:
        raise DataError(f"{path}: no column is left to learn from. Name some with --keep.")
    holdout, share = (None, 0.0) if eval_path else _holdout(sample, columns, labels, options)
    read = [c for c in columns if not c.left_out or c.name == (holdout or {}).get("time_field")]
    fields = input_fields(layout, [*labels, *read])
    if eval_path:
        _check_evaluation_file(sample, eval_path, [*names, *(column.name for column in used)])
    rows = round(sample.total * (1 - share))
    schedule = recipes.Schedule.of(rows, sum(len(c.words) for c in used if c.words is not None))
    deep, wide = arrange(used)
    about = [f"Drafted by `shardrec init` from {_count(sample)} rows."]
    about += [f"The label {quoted(label.name)} is {label.meaning}." for label in labels]
    about += [f"Left out {quoted(c.name)}: {c.left_out}." for c in columns if c.left_out]
    data = form_settings(layout) | skips
    data |= {"batch_size": schedule.batch_size, "num_epochs": schedule.epochs, "holdout": holdout}
    data |= {"label_fields": [label.name for label in labels], "input_fields": fields}
    config = {
        "#": "\n".join(about),
        "train_input_path": path,
        "eval_input_path": eval_path,
        "model_dir": str(file.parent / "runs" / file.stem),
        "data_config": data,
        "feature_config": {"features": listed(used, recipes.WIDTH)},
        **recipes.learning(family, labels, deep, wide, schedule),
    }
    return Draft(write_config(config, file), labels, columns, holdout["#"] if holdout else None)


def _labelled(sample: Sample, labels: list[Label]) -> tuple[Sample, list[Label]]:
    """A row of totals or of units has no label, and must not decide what the columns are."""
    rows = ~np.isnan([label.values for label in labels]).any(axis=0)
    if not rows.any():
        raise DataError(f"{sample.path}: no row has all the labels. Fill in the empty ones.")
    columns = {name: cells.filter(rows) for name, cells in sample.columns.items()}
    total = round(sample.total * rows.mean())
    sample = replace(sample, columns=columns, pieces=sample.pieces[rows], total=total)
    return sample, [replace(label, values=label.values[rows]) for label in labels]


def _count(sample: Sample) -> str:
    return f"{len(sample):,}" + f" of about {sample.total:,}" * (sample.total > len(sample))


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
    if (time := event_time(sample, columns, options)) and time.values is not None:
        since, found = _cut_by_time(time.values, share)
        sides = [
            label.values[(time.values >= since) == late] for label in labels for late in (0, 1)
        ]
        if found <= 0.5 and all(len(np.unique(side)) > 1 for side in sides):
            about = f"With no eval file, the latest {found:.0%} of the rows are held out."
            return {"#": about, "time_field": time.name, "since": _written(time, since)}, found
        cause = f"no time in {quoted(time.name)} leaves a fair share, with varied labels, after it"
        if options.time:
            raise DataError(f"{sample.path}: {cause}. Leave --time out, or give --eval_input_path.")
        logger.warning("Rows are held out at random, since %s.", cause)
    about = f"With no eval file, {share:.0%} of the rows are held out, the same in every run."
    return {"#": about, "share": share}, share


def _cut_by_time(times: np.ndarray, share: float) -> tuple[float, float]:
    """The time from which about that share of the rows is, and the share that it really is."""
    since = float(np.nanquantile(times, 1 - share, method="higher"))
    since = float(np.floor(since)) if since > 1e8 else since
    return since, float(np.mean(times >= since))


def _written(time: Column, moment: float) -> str:
    if time.kind != "date":
        return np.format_float_positional(moment, trim="-")
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S")


def skipping(bad_share: float, labels: Sequence[Label]) -> Settings:
    """The settings that let training pass over bad rows, if there are any."""
    unlabelled = np.zeros(len(labels[0].values), bool)
    for label in labels:
        unlabelled |= (gaps := np.isnan(label.values))
        if gaps.any():
            message = "The label %s is missing in %.2g%% of the rows. Training will skip them."
            logger.warning(message, quoted(label.name), 100 * gaps.mean())
    if not (share := bad_share + unlabelled.mean()):
        return {}
    return {"ignore_error": True, "max_skipped_share": round(min(2 * float(share) + 0.05, 1), 2)}


def _check_evaluation_file(sample: Sample, path: str, names: Sequence[str]) -> None:
    fields = sample.layout.fields or {name: Field(name, TYPES["STRING"], "") for name in names}
    open_source(replace(sample.layout, fields=fields), path, names)
