"""Rows made up from a config alone, valid for each feature and label that it declares."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shardrec.config.expansion import feature_name_of, features_in
from shardrec.config.schema import EasyRecConfig
from shardrec.config.selection import messages_in
from shardrec.features.raw import MAX_WIDTH
from shardrec.sources import Layout
from shardrec.sources.cells import TYPES

# Few enough that ids repeat, and that a key turns up in its history.
_IDS = 20
_STEPS = 9
_GROUPING_FIELDS = ("session_name", "session_id", "session_id_field", "uid_field")
_AMOUNT_LOSSES = {"L2_LOSS", "ZILN_LOSS"}


def made_up_rows(config: EasyRecConfig, count: int = 64, seed: int = 0) -> dict[str, list[str]]:
    """The text of each cell, by column. The config must have been expanded."""
    maker = _Maker(config, count, seed)
    return {name: maker.column(name) for name in maker.types}


def made_up_dates(days: np.ndarray, pattern: str) -> list[str]:
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return [(start + timedelta(day)).strftime(pattern) for day in days.tolist()]


def write_csv(rows: dict[str, list[str]], layout: Layout, path: Path) -> None:
    def quoted(cell: str) -> str:
        is_plain = not any(mark in cell for mark in (layout.separator, '"', "\n"))
        return cell if is_plain else '"' + cell.replace('"', '""') + '"'

    rows = {name: cells for name, cells in rows.items() if name not in layout.joins.fields}
    lines = [["made-up rows"]] * layout.skip_lines + [list(rows)] * layout.with_header
    lines += map(list, zip(*rows.values(), strict=True))
    text = "".join(layout.separator.join(map(quoted, line)) + "\n" for line in lines)
    path.write_text(text, encoding=layout.encoding)


def make_up_side_tables(config: EasyRecConfig, rows: dict[str, list[str]], scratch: Path) -> None:
    """Point the config at tables that have the values of each key's last row."""
    for number, table in enumerate(config.data_config.side_tables):
        last = {key: row for row, key in enumerate(rows[table.key]) if key}
        columns = {table.key_column or table.key: rows[table.key]}
        columns |= {name: rows[name] for name in table.fields}
        table.input_path = str(scratch / f"side-table-{number}.parquet")
        pq.write_table(pa.table(columns).take(list(last.values())), table.input_path)


def _enum(message: Any, field: str) -> str:
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return values[getattr(message, field)].name


def _type(feature: Any) -> str:
    return _enum(feature, "feature_type").removesuffix("Feature")


def _holds_numbers(feature: Any) -> bool:
    if _type(feature) == "Sequence":
        return _enum(feature, "sub_feature_type") == "RawFeature"
    return _type(feature) in ("Raw", "Expr", "PassThrough")


def _is_padded(feature: Any) -> bool:
    """Whether this is a sequence that always comes out at `sequence_length` steps."""
    is_bucketed = feature.boundaries or feature.num_buckets > 1
    return _type(feature) == "Sequence" and _holds_numbers(feature) and not is_bucketed


def _words(feature: Any) -> list[str]:
    if feature.hash_bucket_size:
        return []
    if feature.vocab_list or not Path(feature.vocab_file).is_file():
        return list(feature.vocab_list)
    with Path(feature.vocab_file).open(encoding="utf-8-sig", errors="replace") as lines:
        return [line.removesuffix("\n") for line in islice(lines, _IDS)]


class _Maker:
    def __init__(self, config: Any, count: int, seed: int) -> None:
        self._data, self._model, self._count = config.data_config, config.model_config, count
        self._random = np.random.default_rng(seed)
        self.types = {f.input_name: TYPES[_enum(f, "input_type")] for f in self._data.input_fields}
        self._settings = [
            message
            for part in (self._model, config.eval_config)
            for _, message in messages_in(part, "")
        ]
        self._features: dict[str, Any] = {}
        self._users: defaultdict[str, list[tuple[Any, int]]] = defaultdict(list)
        for feature in features_in(config):
            for place, name in enumerate(feature.input_names):
                self._users[name].append((feature, place))
                self._features[feature_name_of(feature)] = feature
        self._grouping = {
            self._column_behind(getattr(message, field, ""))
            for message in self._settings
            for field in _GROUPING_FIELDS
        }
        self._steps = self._sequence_lengths()
        self._tags: dict[str, np.ndarray] = {}
        self._columns: dict[str, list[str]] = {}

    def column(self, name: str) -> list[str]:
        if name not in self._columns:
            # A lookup asks for its key's column, which may be its own.
            self._columns[name] = self._tokens(name, self._count)
            self._columns[name] = self._cells(name)
        return self._columns[name]

    def _column_behind(self, name: str) -> str:
        is_column = name in self.types or name not in self._features
        return name if is_column else self._features[name].input_names[0]

    def _cells(self, name: str) -> list[str]:
        field = next((one for one in self._data.input_fields if one.input_name == name), None)
        if field and (words := field.class_values or [*field.positive_values, "other"])[1:]:
            return [words[at % len(words)] for at in self._random.permutation(self._count)]
        if field and "%" in field.time_format:
            return made_up_dates(self._random.integers(28, size=self._count), field.time_format)
        if name in self._data.label_fields:
            return self._labels(name)
        if name == self._column_behind(self._data.sample_weight):
            return self._text(name, self._random.uniform(0.6, 2.4, self._count))
        if self.types.get(name) == pa.string():
            for feature, place in self._users[name]:
                if cells := self._compound(name, feature, place):
                    return cells
        cells = list(self._columns[name])
        for message in self._settings:
            if name == self._column_behind(getattr(message, "task_space_indicator_name", "")):
                for row in np.flatnonzero(self._random.random(self._count) < 0.5):
                    cells[row] = message.task_space_indicator_value or cells[row]
        return cells

    def _compound(self, name: str, feature: Any, place: int) -> list[str] | None:
        """Cells of several tokens, if that is what the feature takes from this column."""
        kind, few = _type(feature), self._random.integers(1, 4, self._count)
        width = min(max(feature.raw_input_dim, 1), MAX_WIDTH)
        if kind == "Sequence":
            steps = self._steps[name]
            inner = np.full(steps.sum(), width if feature.seq_multi_sep else 1)
            if feature.seq_multi_sep and not _is_padded(feature):
                inner = self._random.integers(1, 4, steps.sum())
            bags = _joined(self._tokens(name, inner.sum()), inner, feature.seq_multi_sep)
            return _joined(bags, steps, feature.separator)
        if kind == "Tag":
            counts = self._tags.setdefault(feature.input_names[0], few)
            weights = self._text(name, self._random.uniform(0.2, 2, counts.sum()))
            tags = weights if place else self._tokens(name, counts.sum())
            if feature.kv_separator:
                tags = [feature.kv_separator.join(pair) for pair in zip(tags, weights, strict=True)]
            return _joined(tags, counts, feature.separator[:1])
        if kind == "Lookup" and place:
            return [self._map(feature, key) for key in self.column(feature.input_names[0])]
        if kind == "Combo" and (separator := "".join(feature.combo_input_seps[place : place + 1])):
            return _joined(self._tokens(name, few.sum()), few, separator[0])
        is_reduced = feature.HasField("seq_multi_sep") and feature.HasField("combiner")
        if kind == "Raw" and (width > 1 or is_reduced):
            counts = few if is_reduced else np.ones_like(few)
            widths = np.full(counts.sum(), width)
            vectors = _joined(self._tokens(name, widths.sum()), widths, feature.separator[:1])
            return _joined(vectors, counts, feature.seq_multi_sep[:1])
        return None

    def _map(self, feature: Any, key: str) -> str:
        """Entries of which one has the key, in four rows of five."""
        keys = ["other", key if self._random.random() < 0.8 else "another"]
        values = self._random.integers(_IDS, size=2)
        entries = (f"{k}{feature.kv_separator}{v}" for k, v in zip(keys, values, strict=True))
        return feature.separator[:1].join(entries)

    def _tokens(self, name: str, count: int) -> list[str]:
        """Single values that suit every feature that reads the column."""
        features = [feature for feature, _ in self._users[name]]
        ids = 5 if name in self._grouping else _IDS
        for feature in features:
            if feature.num_buckets and not feature.hash_bucket_size and not _holds_numbers(feature):
                return self._text(
                    name, self._random.integers(0, min(feature.num_buckets, ids), count)
                )
        for feature in features:
            if _holds_numbers(feature) and name not in self._grouping:
                return self._text(name, self._numbers(name, feature, count))
        for feature in features:
            if words := _words(feature):
                return self._random.choice(words[:ids], count).tolist()
        return self._text(name, self._random.integers(1, ids + 1, count))

    def _numbers(self, name: str, feature: Any, count: int) -> np.ndarray:
        if feature.max_val > feature.min_val:
            return self._random.uniform(feature.min_val, feature.max_val, count)
        if edges := sorted(filter(np.isfinite, feature.boundaries)):
            edges = [edges[0] - (abs(edges[0]) / 2), *edges, edges[-1] + 1]
            places = self._random.uniform(0, len(edges) - 1, count)
            return np.interp(places, range(len(edges)), edges)
        # Above zero, and still so when rounded, for logarithms and quotients. Fractions stay
        # below 1, as formulas that turn a scaled number into an index take them to be.
        is_whole = pa.types.is_integer(self.types.get(name, pa.string()))
        return self._random.uniform(0.6, 2.4 if is_whole else 0.99, count)

    def _text(self, name: str, values: np.ndarray) -> list[str]:
        kind = self.types.get(name, pa.string())
        if kind == pa.bool_():
            return ["true" if value % 2 else "false" for value in values.round()]
        if pa.types.is_integer(kind) or values.dtype.kind == "i":
            return [str(round(value)) for value in values.tolist()]
        return [f"{value:.4g}" for value in values.tolist()]

    def _sequence_lengths(self) -> dict[str, np.ndarray]:
        """Steps per row, by column. Sequences that a model takes side by side share theirs."""
        sequences = {n: f for n, f in self._features.items() if _type(f) == "Sequence"}
        joint = [set(group.feature_names) for group in self._model.feature_groups]
        for message in self._settings:
            maps = getattr(message, "seq_att_map", [])
            joint.append({name for one in maps for name in (*one.hist_seq, *one.aux_hist_seq)})
        tied = {name: {name} for name in self._users}
        for names in joint:
            columns = [sequences[name].input_names[0] for name in names if name in sequences]
            merged = set().union(*(tied[column] for column in columns))
            tied.update(dict.fromkeys(merged, merged))
        lengths: dict[str, np.ndarray] = {}
        for name, columns_tied in tied.items():
            if name not in lengths:
                users = [feature for column in columns_tied for feature, _ in self._users[column]]
                fixed = [feature.sequence_length for feature in users if _is_padded(feature)]
                most = min(max(min(fixed, default=_STEPS), 1), MAX_WIDTH)
                steps = self._random.integers(1, most + 1, self._count)
                steps[::4] = most  # So each batch is padded to the same length.
                lengths.update(dict.fromkeys(columns_tied, steps))
        return lengths

    def _labels(self, name: str) -> list[str]:
        place = list(self._data.label_fields).index(name)
        width = min(max([*self._data.label_dim[place:], 1][0], 1), MAX_WIDTH)
        values = self._label_values(name, place, (self._count, width))
        separator = [*self._data.label_sep[place:], ""][0][:1]
        return _joined(self._text(name, values.ravel()), np.full(self._count, width), separator)

    def _label_values(self, name: str, place: int, shape: tuple[int, int]) -> np.ndarray:
        towers = [message for message in self._settings if hasattr(message, "tower_name")]
        tasks = [
            task
            for position, task in enumerate(towers or [self._model])
            if task.label_name == name or (not task.label_name and position == place)
        ]
        for lesson in [] if tasks else self._model.kd:
            if lesson.soft_label_name == name:
                return self._teacher(lesson, shape)
        losses = {_enum(loss, "loss_type") for task in tasks for loss in task.losses or [task]}
        classes = min((max(task.num_class, 2) for task in tasks), default=2)
        drawn = self._random.permutation(np.prod(shape)).reshape(shape)
        if losses and losses <= _AMOUNT_LOSSES:
            return drawn % 2 * self._random.uniform(0.6, 5, shape)
        return drawn % (2 if losses & _AMOUNT_LOSSES else classes)

    def _teacher(self, lesson: Any, shape: tuple[int, int]) -> np.ndarray:
        if _enum(lesson, "loss_type") == "LISTWISE_DISTILL_LOSS":
            return self._random.integers(1, 10, shape)
        if lesson.label_is_logits:
            return self._random.normal(size=shape)
        return self._random.dirichlet([2] * max(shape[1], 2), shape[0])[:, : shape[1]]


def _joined(tokens: list[str], counts: np.ndarray, separator: str) -> list[str]:
    rest = iter(tokens)
    return [separator.join(islice(rest, count)) for count in counts.tolist()]
