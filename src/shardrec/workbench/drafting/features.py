"""From described columns to a config's features and their groups."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from shardrec.workbench.drafting.columns import Column
from shardrec.workbench.drafting.spelling import words_of
from shardrec.workbench.drafting.text import Settings


def feature_name(column: Column, feature: Settings) -> str:
    """In a group, a name such as `f[1-3]` would stand for three."""
    name = re.sub(r"\[(\d+)-(\d+)\]", r"_\1_\2", column.name)
    return f"{name}.{feature['suffix']}" if "suffix" in feature else name


def names_of(columns: Sequence[Column]) -> list[str]:
    return [feature_name(column, feature) for column in columns for feature in column.features]


def arrange(columns: Sequence[Column]) -> tuple[Settings, list[str]]:
    """The group of all the features, and the names of those that are no sequence.

    A sequence of some column's ids comes to share that column's table, and attends to its value.
    """
    plain = names_of([column for column in columns if column.kind != "sequence"])
    pooled, attended = [], []
    for column in (column for column in columns if column.kind == "sequence"):
        (feature,), (name,) = column.features, names_of([column])
        if key := _key_of(column, columns):
            (own,), (key_name,) = key.features, names_of([key])
            own["embedding_name"] = key_name
            feature |= {field: own[field] for field in ("hash_bucket_size", "embedding_name")}
            pair = {"key": key_name, "hist_seq": name}
            attended.append({"group_name": name, "seq_att_map": pair, "need_key_feature": False})
            attended[-1]["seq_dnn"] = {"hidden_units": [32, 1], "use_bn": False}
        else:
            feature["sequence_combiner"] = {"attention": {}}
            pooled.append(name)
    return {"feature_names": plain + pooled, "sequence_features": attended}, plain


def _key_of(sequence: Column, columns: Sequence[Column]) -> Column | None:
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
