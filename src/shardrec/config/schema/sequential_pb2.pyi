from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class History(_message.Message):
    __slots__ = ("input_name", "max_len")
    INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
    MAX_LEN_FIELD_NUMBER: _ClassVar[int]
    input_name: str
    max_len: int
    def __init__(self, input_name: _Optional[str] = ..., max_len: _Optional[int] = ...) -> None: ...

class SASRec(_message.Message):
    __slots__ = ("max_seq_len", "num_layers", "num_heads", "feed_forward_size", "dropout_ratio", "num_sample", "popularity_exponent", "temperature")
    MAX_SEQ_LEN_FIELD_NUMBER: _ClassVar[int]
    NUM_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
    FEED_FORWARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    POPULARITY_EXPONENT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    max_seq_len: int
    num_layers: int
    num_heads: int
    feed_forward_size: int
    dropout_ratio: float
    num_sample: int
    popularity_exponent: float
    temperature: float
    def __init__(self, max_seq_len: _Optional[int] = ..., num_layers: _Optional[int] = ..., num_heads: _Optional[int] = ..., feed_forward_size: _Optional[int] = ..., dropout_ratio: _Optional[float] = ..., num_sample: _Optional[int] = ..., popularity_exponent: _Optional[float] = ..., temperature: _Optional[float] = ...) -> None: ...
