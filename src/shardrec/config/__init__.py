"""Configs: the schema, loading, editing, and the record of which fields were honoured."""

from shardrec.config.edits import edit
from shardrec.config.expansion import expand
from shardrec.config.files import find_config, find_fg_json, load_config, read_edits, save
from shardrec.config.inputs import get_input_path, parse_time, set_input_path
from shardrec.config.parts import from_parts, to_parts
from shardrec.config.syntax import parse_config, to_json, to_text

__all__ = [
    "edit",
    "expand",
    "find_config",
    "find_fg_json",
    "from_parts",
    "get_input_path",
    "load_config",
    "parse_config",
    "parse_time",
    "read_edits",
    "save",
    "set_input_path",
    "to_json",
    "to_parts",
    "to_text",
]
