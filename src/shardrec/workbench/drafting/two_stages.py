"""A retriever and a ranker, from a file of events and the tables of their users and items."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.sources import Layout, open_writer
from shardrec.workbench.drafting import recipes
from shardrec.workbench.drafting.columns import Column, table_size
from shardrec.workbench.drafting.events import read_events
from shardrec.workbench.drafting.features import listed, names_of
from shardrec.workbench.drafting.form import find_layout, form_settings
from shardrec.workbench.drafting.labels import Label
from shardrec.workbench.drafting.ranker_rows import NEGATIVES, Events, Names, ranker_rows
from shardrec.workbench.drafting.ranking import MIN_ROWS, skipping
from shardrec.workbench.drafting.sample import take_sample
from shardrec.workbench.drafting.saving import Draft, write_config
from shardrec.workbench.drafting.survey import (
    Options,
    describe_all,
    event_time,
    input_fields,
    settle,
)
from shardrec.workbench.drafting.text import Settings, Word, quoted

_CONFIGS = "retriever.config", "ranker.config"
_RANKER_ROWS = "ranker_train.parquet", "ranker_eval.parquet"
_POSITIVES = "positives.parquet"
FILES = (*_CONFIGS, *_RANKER_ROWS, _POSITIVES)
_MADE = "recent", "chosen", "row_weight"
# A Parquet file is known by its name, while a side table of any other name must be read as text.
_MADE_LAYOUT = Layout({}, with_header=True)
_HELD_OUT = 0.1
_RECENT = 10
_TEMPERATURE = 0.1
_RETRIEVER_WIDTH, _RANKER_WIDTH = 64, 32


@dataclass(frozen=True)
class Side:
    """The users or the items: their column in the events, and their table, if there is one."""

    column: str
    path: str | None


@dataclass(frozen=True)
class _Parts:
    """What both configs are made of."""

    folder: Path
    events: Events
    tables: list[Settings]
    user_columns: list[Column]
    item_columns: list[Column]

    def fields(self) -> list[Column]:
        names, events = self.events.names, self.events
        ids = [
            Column(name, "id", {"input_type": Word("INT64") if ids.type == pa.int64() else None})
            for name, ids in ((names.user, events.users), (names.item, events.items))
        ]
        return [*ids, Column(names.recent, "tags"), *self.user_columns, *self.item_columns]

    def data_config(self) -> Settings:
        history = {
            "#": "The items that the user chose last.",
            "input_name": self.events.names.recent,
        }
        return {"history": history | {"max_len": _RECENT}, "side_tables": self.tables}

    def sides(self) -> tuple[list[Column], list[Column]]:
        """A user is its latest items and not its id, so that a new user needs no training."""
        names, size = self.events.names, table_size(len(self.events.catalogue))
        # An item's name does the work of its id, and that of a new item means something.
        has_names = any(column.kind == "names" for column in self.item_columns)
        table = {"hash_bucket_size": size, "embedding_name": None if has_names else "item"}
        recent = {"feature_type": Word("TagFeature"), "combiner": "mean", **table}
        own = Column(names.item, "id", {}, [{"feature_type": Word("IdFeature"), **table}])
        user = [Column(names.recent, "tags", {}, [recent]), *self.user_columns]
        return user, self.item_columns if has_names else [own, *self.item_columns]


def draft(
    path: str,
    users: Side,
    items: Side,
    given_labels: Sequence[str],
    model: str | None,
    folder: Path,
    options: Options,
) -> Draft:
    """Write the configs and the ranker's rows into the folder."""
    named = [users.column, items.column]
    layout = find_layout(path, named, options.separator, options.encoding, options.columns)
    sample = take_sample(path, layout)
    user, item = map(sample.name_of, named)
    others = [name for name in sample.columns if name not in (user, item)]
    if not (time := event_time(sample, describe_all(sample, others, options), options)):
        raise InputError(f"{path}: no column seems to say when an event was. Name it with --time.")
    names = Names(user, item, time.name, *(_unused(name, {*sample.columns}) for name in _MADE))
    spelling = {"time_format": time.declared.get("time_format")}
    events, labels = read_events(sample, names, spelling["time_format"] or "", given_labels)
    taken = {*layout.fields, *astuple(names), *events.labels}
    found = [
        _side_table(side.path, key, taken, options) if side.path else ([], [])
        for side, key in ((users, user), (items, item))
    ]
    columns = [column for _, some in found for column in some]
    settle(columns, options)
    kept = [[column for column in some if not column.left_out] for _, some in found]
    tables = [
        table | {"fields": [column.name for column in some]}
        for (own, _), some in zip(found, kept, strict=True)
        for table in own
    ]
    parts = _Parts(folder, events, tables, *kept)
    positives = events.times[events.is_positive]
    since = np.quantile(positives, 1 - _HELD_OUT, method="higher")
    if (positives < since).sum() < MIN_ROWS:
        cause = f"fewer than {MIN_ROWS} positive events come before the latest tenth"
        raise DataError(f"{path}: {cause}. Check --time, or give more events.")
    ranker = _ranker(parts, labels, model, int((events.times < since).sum()))
    folder.mkdir(parents=True, exist_ok=True)
    for file, rows in zip(_RANKER_ROWS, (events.times < since, events.times >= since), strict=True):
        _write(folder / file, ranker_rows(events, np.flatnonzero(rows), _RECENT))
    if labels:
        table = pa.record_batch({user: events.users, item: events.items, time.name: events.times})
        _write(folder / _POSITIVES, [table.filter(events.is_positive)])
        path, layout = str(folder / _POSITIVES), _MADE_LAYOUT
        spelling = {"input_type": Word("DOUBLE")}
    retriever = _retriever(parts, path, layout, Column(time.name, "date", spelling))
    configs = write_config(retriever, folder / _CONFIGS[0])
    configs |= write_config(ranker, folder / _CONFIGS[1])
    return Draft(configs, labels, columns, retriever["retrieval"]["#"])


def _unused(name: str, taken: set[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _write(file: Path, batches: Iterable[pa.RecordBatch]) -> None:
    with open_writer(file, ",") as writer:
        for batch in batches:
            writer.write(batch)


def _side_table(
    path: str, key: str, taken: set[str], options: Options
) -> tuple[list[Settings], list[Column]]:
    """Its key is the column named as in the events, or else `id`."""
    layout = find_layout(path, [key, "id"], None, options.encoding)
    sample = take_sample(path, layout)
    has_key = key.casefold() in {name.casefold() for name in sample.columns}
    own_key = sample.name_of(key if has_key else "id")
    others = [name for name in sample.columns if name != own_key]
    columns = describe_all(sample, others, replace(options, time=None))
    for column in columns:
        if column.name in taken:
            column.left_out, column.features = f"{quoted(path)} is not the only file to have it", []
        elif column.kind == "sequence":
            column.features[0] |= {"feature_type": Word("TagFeature"), "combiner": "mean"}
        elif column.kind == "words" and _tells_apart(sample.columns[column.name]):
            column.kind, column.features[0]["combiner"] = "names", "sqrtn"
    taken |= {column.name for column in columns}
    table: Settings = {"input_path": path, "key": key, "key_column": None if has_key else own_key}
    if layout.input_type == "CSVInput":
        table |= {"separator": layout.separator, "skip_lines": layout.skip_lines or None}
        table["encoding"] = form_settings(layout)["encoding"]
    return [table], columns


def _tells_apart(text: pa.Array) -> bool:
    return len(text.unique()) > 0.95 * len(text)


def _retriever(parts: _Parts, path: str, layout: Layout, time: Column) -> Settings:
    events, (user, item) = parts.events, parts.sides()
    names, rows = events.names, np.flatnonzero(events.is_positive)
    repeats = 1 - len(np.unique(events.pairs(rows, events.item_numbers[rows]))) / len(rows)
    comes_back = bool(repeats > 0.2)
    schedule = recipes.Schedule.of(round(len(rows) * (1 - _HELD_OUT)), len(events.catalogue))
    data = form_settings(layout) | {"batch_size": schedule.batch_size}
    data |= {"num_epochs": schedule.epochs, **parts.data_config()}
    data["negative_sampler_from_data"] = {"num_sample": 256, "exclude_seen": not comes_back}
    data["input_fields"] = input_fields(layout, [*parts.fields(), time])
    tower = {"dnn": {"hidden_units": _RETRIEVER_WIDTH}}
    towers = {
        "user_tower": tower,
        "item_tower": tower,
        "temperature": _TEMPERATURE,
        "scale_simi": False,
    }
    return {
        "#": "Drafted by `shardrec init`: the first stage, which finds a user's candidates.",
        "train_input_path": path,
        "model_dir": str(parts.folder / "retriever"),
        "data_config": data,
        "retrieval": {
            "#": "The latest tenth of the events is held out. Before you go live, train on them"
            " too, with --retrieval.holdout=NONE.",
            **{"user_field": names.user, "item_field": names.item, "time_field": names.time},
            "holdout": Word("BY_TIME"),
            "include_seen": comes_back or None,
        },
        "feature_config": {"features": listed([*user, *item], _RETRIEVER_WIDTH)},
        "model_config": {
            "model_class": "DSSM",
            "feature_groups": [
                {"group_name": "user", "feature_names": names_of(user)},
                {"group_name": "item", "feature_names": names_of(item)},
            ],
            "dssm": towers | {"l2_regularization": 0},
            "loss_type": Word("SOFTMAX_CROSS_ENTROPY"),
        },
        "train_config": schedule.train_config(0.005) | {"save_checkpoints_steps": None},
    }


def _ranker(parts: _Parts, labels: list[Label], model: str | None, rows: int) -> Settings:
    events, columns = parts.events, [column for side in parts.sides() for column in side]
    about = "Drafted by `shardrec init`: the second stage, which puts the candidates in order."
    about += "\nIts rows were made from the events. For newer events, run init again."
    schedule = recipes.Schedule.of(rows, len(events.catalogue))
    if not labels:
        about += f" Each event has {NEGATIVES} negatives, so probs is no rate of clicks."
        labels = [Label(events.names.chosen, 2, {}, np.arange(2), "")]
        # Batches of the same size, for fewer passes: more would memorise the negatives.
        schedule = recipes.Schedule.of(rows * NEGATIVES, rows * NEGATIVES, schedule.batch_size)
    data = form_settings(_MADE_LAYOUT) | {"batch_size": schedule.batch_size}
    data |= {"num_epochs": schedule.epochs, **skipping(0, labels), **parts.data_config()}
    scalings = [{k: v for k, v in one.declared.items() if k.startswith("label_")} for one in labels]
    numbers = [
        Column(label.name, "", {"input_type": Word("FLOAT"), **scaling})
        for label, scaling in zip(labels, scalings, strict=True)
    ]
    numbers.append(Column(events.names.weight, "", {"input_type": Word("FLOAT")}))
    data["sample_weight"] = events.names.weight
    data["label_fields"] = [label.name for label in labels]
    data["input_fields"] = input_fields(_MADE_LAYOUT, [*parts.fields(), *numbers])
    names = names_of(columns)
    family = recipes.family_of(model, labels)
    learning = recipes.learning(family, labels, {"feature_names": names}, names, schedule)
    if not events.labels:
        cosine, count = "minimum(retrieval_score, 1)", "maximum(retrieval_score, 1)"
        learning["export_config"] = {
            "#": "Both stages learn from the same events, so their logits are added up."
            " retrieval_score is a cosine, or for a user with no history an item's count.",
            "ranking_score": f"logits + {1 / _TEMPERATURE:g} * {cosine} + log({count})",
        }
    return {
        "#": about,
        "train_input_path": str(parts.folder / _RANKER_ROWS[0]),
        "eval_input_path": str(parts.folder / _RANKER_ROWS[1]),
        "model_dir": str(parts.folder / "ranker"),
        "data_config": data,
        "feature_config": {"features": listed(columns, _RANKER_WIDTH)},
        **learning,
    }
