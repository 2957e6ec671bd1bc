from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SideTable(_message.Message):
    __slots__ = ("input_path", "key", "key_column", "fields", "lists", "separator", "encoding", "skip_lines")
    class List(_message.Message):
        __slots__ = ("input_name", "keys", "field", "separator")
        INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
        KEYS_FIELD_NUMBER: _ClassVar[int]
        FIELD_FIELD_NUMBER: _ClassVar[int]
        SEPARATOR_FIELD_NUMBER: _ClassVar[int]
        input_name: str
        keys: str
        field: str
        separator: str
        def __init__(self, input_name: _Optional[str] = ..., keys: _Optional[str] = ..., field: _Optional[str] = ..., separator: _Optional[str] = ...) -> None: ...
    INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_COLUMN_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    LISTS_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SKIP_LINES_FIELD_NUMBER: _ClassVar[int]
    input_path: str
    key: str
    key_column: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    lists: _containers.RepeatedCompositeFieldContainer[SideTable.List]
    separator: str
    encoding: str
    skip_lines: int
    def __init__(self, input_path: _Optional[str] = ..., key: _Optional[str] = ..., key_column: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ..., lists: _Optional[_Iterable[_Union[SideTable.List, _Mapping]]] = ..., separator: _Optional[str] = ..., encoding: _Optional[str] = ..., skip_lines: _Optional[int] = ...) -> None: ...
