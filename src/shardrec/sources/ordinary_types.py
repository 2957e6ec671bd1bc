"""Arrow's newer types, as Polars and DuckDB write them, in the forms that all its kernels take."""

import numpy as np
import pyarrow as pa

_VIEWS = {pa.string_view().id: pa.string(), pa.binary_view().id: pa.binary()}
_HOLDERS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.DictionaryType
_UUID_DASHES = [8, 12, 16, 20]


def _is_ordinary(kind: pa.DataType) -> bool:
    if isinstance(kind, _HOLDERS):
        return _is_ordinary(kind.value_type)
    return kind.id not in _VIEWS and not isinstance(kind, pa.BaseExtensionType)


def ordinary_type(kind: pa.DataType) -> pa.DataType:
    return kind if _is_ordinary(kind) else ordinary(pa.nulls(0, kind)).type


def ordinary(column: pa.Array) -> pa.Array:
    """A view is copied, a UUID becomes its text, and another extension, such as a tensor, bare."""
    if _is_ordinary(kind := column.type):
        return column
    if isinstance(kind, pa.UuidType):
        return _uuid_text(column.storage)
    if isinstance(kind, pa.BaseExtensionType):
        return ordinary(column.storage)
    if isinstance(kind, pa.DictionaryType):
        return ordinary(column.dictionary).take(column.indices)
    if kind.id in _VIEWS:
        return column.cast(_VIEWS[kind.id])
    offsets = np.append(0, column.value_lengths().fill_null(0)).cumsum(dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, ordinary(column.flatten()), mask=column.is_null())


def _uuid_text(stored: pa.Array) -> pa.Array:
    raw = bytes(stored.buffers()[1] or b"")[16 * stored.offset :][: 16 * len(stored)]
    digits = np.frombuffer(raw.hex().encode(), np.uint8).reshape(-1, 32)
    spelled = np.insert(digits, _UUID_DASHES, ord("-"), axis=1).view("S36").ravel()
    return pa.array(spelled, pa.string(), mask=stored.is_null().to_numpy(zero_copy_only=False))
