"""What a config says about the form of its data files."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from shardrec.sources.cells import TYPES, Field, parse_cell
from shardrec.sources.side_tables.joins import Joins, declared_joins
from shardrec.sources.times import format_fault

if TYPE_CHECKING:
    from shardrec.config.ledger import View

__all__ = ["Field", "Layout"]

_NO_EFFECT = {
    "selected_col_types": "types are given by input_fields",
    "data_compression_type": "compression is recognised from the file",
    "n_data_batch_tfrecord": "each record says how many rows it holds",
}
_ONLY_FOR_RTP = {
    "selected_cols": "columns are chosen by input_fields",
    "rtp_separator": "it applies to RTP's packed inputs only",
}


@dataclasses.dataclass(frozen=True)
class Layout:
    """The declared columns, and how the files spell them."""

    fields: dict[str, Field]
    input_type: str = "CSVInput"
    separator: str = ","
    with_header: bool = False
    encoding: str = "utf-8"
    skip_lines: int = 0
    ignore_error: bool = False
    max_skipped_share: float = 0.01
    labels: tuple[str, ...] = ()
    rtp_separator: str = ";"
    selected_cols: tuple[str, ...] = ()
    list_fields: tuple[str, ...] = ()
    """Those that hold lists, in a format that does not say so itself."""
    may_be_missing: tuple[str, ...] = ()
    requires_success: bool = False
    joins: Joins = dataclasses.field(default_factory=Joins)
    """The fields that come from side tables."""

    @classmethod
    def from_config(cls, data_config: View) -> Layout:
        """Read the settings about the files' form. No file is opened."""
        fields: dict[str, Field] = {}
        for declared in data_config.input_fields:
            field = _field(declared)
            if field.name in fields:
                raise declared.error(f"{field.name} is declared twice. Rename one.", "input_name")
            fields[field.name] = field
        _dismiss(data_config, _NO_EFFECT)
        if "RTP" not in data_config.input_type or data_config.input_type == "RTPInputV2":
            _dismiss(data_config, _ONLY_FOR_RTP)
        selected = (name.strip() for name in data_config.selected_cols.split(","))
        wide = (one for one in data_config.input_fields if max(one.input_dim, one.input_shape) > 1)

        layout = cls(
            fields,
            input_type=data_config.input_type,
            separator=data_config.separator,
            with_header=data_config.with_header,
            encoding=data_config.encoding,
            skip_lines=data_config.skip_lines,
            ignore_error=data_config.ignore_error,
            max_skipped_share=float(f"{data_config.max_skipped_share:.6g}"),  # It was a float32.
            labels=tuple(data_config.raw.label_fields),
            rtp_separator=data_config.rtp_separator,
            selected_cols=tuple(filter(None, selected)),
            list_fields=tuple(one.input_name for one in wide),
            may_be_missing=tuple(
                it.input_name for it in data_config.input_fields if it.allow_missing
            ),
            requires_success=data_config.require_success_marker,
        )
        if fault := layout.fault():
            raise data_config.error(fault[1], fault[0])
        return dataclasses.replace(layout, joins=declared_joins(data_config, layout))

    @property
    def listing(self) -> Layout:
        """The form of a file of users or of items: that of the rows, but with a header."""
        kind = self.input_type if self.input_type.startswith("Parquet") else "CSVInput"
        return dataclasses.replace(
            self, with_header=True, skip_lines=0, ignore_error=False, input_type=kind
        )

    @property
    def in_files(self) -> Layout:
        """Without the fields that side tables fill."""
        fields = {name: it for name, it in self.fields.items() if name not in self.joins.fields}
        return dataclasses.replace(self, fields=fields, joins=Joins())

    @cached_property
    def in_requests(self) -> Layout:
        """For rows that may bring such fields. A null in one is kept, for its table to fill."""
        own = {n: dataclasses.replace(self.fields[n], default=None) for n in self.joins.fields}
        return dataclasses.replace(self, fields=self.fields | own, joins=Joins())

    def fault(self) -> tuple[str, str] | None:
        """A setting that cannot work, and why."""
        for name, text in (("separator", self.separator), ("rtp_separator", self.rtp_separator)):
            if not text or set(text) & set('\r\n"'):
                return name, f"{text!r} is empty, or holds a quote or a line break."
        try:
            self.separator.encode(self.encoding)
        except (LookupError, UnicodeError) as error:
            return "encoding", f"{error}. Use a name such as utf-8, utf-16, cp1252 or gbk."
        if labels := [name for name in self.labels if name in self.may_be_missing]:
            return "input_fields", f"The label {labels[0]} has no default. Unset its allow_missing."
        if not 0 <= self.max_skipped_share <= 1:
            return "max_skipped_share", f"{self.max_skipped_share} is not between 0 and 1."
        return None


def _field(declared: View) -> Field:
    name, kind = declared.require("input_name"), TYPES[declared.input_type]
    if fault := format_fault(declared.time_format):
        raise declared.error(fault, "time_format")
    if kind == pa.string():
        return Field(name, kind, declared.default_val, declared.time_format)
    try:
        default = parse_cell(declared.default_val, kind)
    except ValueError as error:
        raise declared.error(f"{error}, so it cannot be {name}'s default.", "default_val") from None
    default = parse_cell("0", kind) if default is None else default
    spelling = tuple(declared.empty_values), declared.ignored_characters, declared.decimal_comma
    return Field(name, kind, default, declared.time_format, *spelling)


def _dismiss(view: View, reasons: dict[str, str]) -> None:
    for name, reason in reasons.items():
        if view.raw.HasField(name):
            view.dismiss(reason, name)
