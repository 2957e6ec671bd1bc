from shardrec.config.schema import sequential_pb2 as _sequential_pb2
from shardrec.config.schema import side_tables_pb2 as _side_tables_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DatasetConfig(_message.Message):
    __slots__ = ("batch_size", "auto_expand_input_fields", "label_fields", "label_sep", "label_dim", "extra_label_func", "shuffle", "shuffle_buffer_size", "num_epochs", "prefetch_size", "shard", "file_shard", "input_type", "separator", "num_parallel_calls", "selected_cols", "selected_col_types", "input_fields", "rtp_separator", "ignore_error", "pai_worker_queue", "pai_worker_slice_num", "chief_redundant", "sample_weight", "data_compression_type", "n_data_batch_tfrecord", "with_header", "feature_fields", "negative_sampler", "negative_sampler_v2", "hard_negative_sampler", "hard_negative_sampler_v2", "negative_sampler_in_memory", "negative_sampler_from_data", "history", "side_tables", "holdout", "eval_batch_size", "drop_remainder", "encoding", "skip_lines", "max_skipped_share", "cache_megabytes", "require_success_marker")
    class FieldType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        INT32: _ClassVar[DatasetConfig.FieldType]
        INT64: _ClassVar[DatasetConfig.FieldType]
        STRING: _ClassVar[DatasetConfig.FieldType]
        FLOAT: _ClassVar[DatasetConfig.FieldType]
        DOUBLE: _ClassVar[DatasetConfig.FieldType]
        BOOL: _ClassVar[DatasetConfig.FieldType]
    INT32: DatasetConfig.FieldType
    INT64: DatasetConfig.FieldType
    STRING: DatasetConfig.FieldType
    FLOAT: DatasetConfig.FieldType
    DOUBLE: DatasetConfig.FieldType
    BOOL: DatasetConfig.FieldType
    class InputType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CSVInput: _ClassVar[DatasetConfig.InputType]
        CSVInputV2: _ClassVar[DatasetConfig.InputType]
        CSVInputEx: _ClassVar[DatasetConfig.InputType]
        OdpsInput: _ClassVar[DatasetConfig.InputType]
        OdpsInputV2: _ClassVar[DatasetConfig.InputType]
        DataHubInput: _ClassVar[DatasetConfig.InputType]
        OdpsInputV3: _ClassVar[DatasetConfig.InputType]
        RTPInput: _ClassVar[DatasetConfig.InputType]
        RTPInputV2: _ClassVar[DatasetConfig.InputType]
        OdpsRTPInput: _ClassVar[DatasetConfig.InputType]
        OdpsRTPInputV2: _ClassVar[DatasetConfig.InputType]
        TFRecordInput: _ClassVar[DatasetConfig.InputType]
        BatchTFRecordInput: _ClassVar[DatasetConfig.InputType]
        DummyInput: _ClassVar[DatasetConfig.InputType]
        KafkaInput: _ClassVar[DatasetConfig.InputType]
        HiveInput: _ClassVar[DatasetConfig.InputType]
        HiveRTPInput: _ClassVar[DatasetConfig.InputType]
        HiveParquetInput: _ClassVar[DatasetConfig.InputType]
        ParquetInput: _ClassVar[DatasetConfig.InputType]
        ParquetInputV2: _ClassVar[DatasetConfig.InputType]
        ParquetInputV3: _ClassVar[DatasetConfig.InputType]
        CriteoInput: _ClassVar[DatasetConfig.InputType]
        MindRecordInput: _ClassVar[DatasetConfig.InputType]
        JsonLinesInput: _ClassVar[DatasetConfig.InputType]
    CSVInput: DatasetConfig.InputType
    CSVInputV2: DatasetConfig.InputType
    CSVInputEx: DatasetConfig.InputType
    OdpsInput: DatasetConfig.InputType
    OdpsInputV2: DatasetConfig.InputType
    DataHubInput: DatasetConfig.InputType
    OdpsInputV3: DatasetConfig.InputType
    RTPInput: DatasetConfig.InputType
    RTPInputV2: DatasetConfig.InputType
    OdpsRTPInput: DatasetConfig.InputType
    OdpsRTPInputV2: DatasetConfig.InputType
    TFRecordInput: DatasetConfig.InputType
    BatchTFRecordInput: DatasetConfig.InputType
    DummyInput: DatasetConfig.InputType
    KafkaInput: DatasetConfig.InputType
    HiveInput: DatasetConfig.InputType
    HiveRTPInput: DatasetConfig.InputType
    HiveParquetInput: DatasetConfig.InputType
    ParquetInput: DatasetConfig.InputType
    ParquetInputV2: DatasetConfig.InputType
    ParquetInputV3: DatasetConfig.InputType
    CriteoInput: DatasetConfig.InputType
    MindRecordInput: DatasetConfig.InputType
    JsonLinesInput: DatasetConfig.InputType
    class LabelFunction(_message.Message):
        __slots__ = ("label_name", "label_func")
        LABEL_NAME_FIELD_NUMBER: _ClassVar[int]
        LABEL_FUNC_FIELD_NUMBER: _ClassVar[int]
        label_name: str
        label_func: str
        def __init__(self, label_name: _Optional[str] = ..., label_func: _Optional[str] = ...) -> None: ...
    class Field(_message.Message):
        __slots__ = ("input_name", "input_type", "default_val", "input_dim", "input_shape", "user_define_fn", "user_define_fn_path", "user_define_fn_res_type", "ignore_val", "time_format", "empty_values", "ignored_characters", "decimal_comma", "class_values", "positive_values", "label_mean", "label_scale", "allow_missing")
        INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
        INPUT_TYPE_FIELD_NUMBER: _ClassVar[int]
        DEFAULT_VAL_FIELD_NUMBER: _ClassVar[int]
        INPUT_DIM_FIELD_NUMBER: _ClassVar[int]
        INPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
        USER_DEFINE_FN_FIELD_NUMBER: _ClassVar[int]
        USER_DEFINE_FN_PATH_FIELD_NUMBER: _ClassVar[int]
        USER_DEFINE_FN_RES_TYPE_FIELD_NUMBER: _ClassVar[int]
        IGNORE_VAL_FIELD_NUMBER: _ClassVar[int]
        TIME_FORMAT_FIELD_NUMBER: _ClassVar[int]
        EMPTY_VALUES_FIELD_NUMBER: _ClassVar[int]
        IGNORED_CHARACTERS_FIELD_NUMBER: _ClassVar[int]
        DECIMAL_COMMA_FIELD_NUMBER: _ClassVar[int]
        CLASS_VALUES_FIELD_NUMBER: _ClassVar[int]
        POSITIVE_VALUES_FIELD_NUMBER: _ClassVar[int]
        LABEL_MEAN_FIELD_NUMBER: _ClassVar[int]
        LABEL_SCALE_FIELD_NUMBER: _ClassVar[int]
        ALLOW_MISSING_FIELD_NUMBER: _ClassVar[int]
        input_name: str
        input_type: DatasetConfig.FieldType
        default_val: str
        input_dim: int
        input_shape: int
        user_define_fn: str
        user_define_fn_path: str
        user_define_fn_res_type: DatasetConfig.FieldType
        ignore_val: str
        time_format: str
        empty_values: _containers.RepeatedScalarFieldContainer[str]
        ignored_characters: str
        decimal_comma: bool
        class_values: _containers.RepeatedScalarFieldContainer[str]
        positive_values: _containers.RepeatedScalarFieldContainer[str]
        label_mean: float
        label_scale: float
        allow_missing: bool
        def __init__(self, input_name: _Optional[str] = ..., input_type: _Optional[_Union[DatasetConfig.FieldType, str]] = ..., default_val: _Optional[str] = ..., input_dim: _Optional[int] = ..., input_shape: _Optional[int] = ..., user_define_fn: _Optional[str] = ..., user_define_fn_path: _Optional[str] = ..., user_define_fn_res_type: _Optional[_Union[DatasetConfig.FieldType, str]] = ..., ignore_val: _Optional[str] = ..., time_format: _Optional[str] = ..., empty_values: _Optional[_Iterable[str]] = ..., ignored_characters: _Optional[str] = ..., decimal_comma: _Optional[bool] = ..., class_values: _Optional[_Iterable[str]] = ..., positive_values: _Optional[_Iterable[str]] = ..., label_mean: _Optional[float] = ..., label_scale: _Optional[float] = ..., allow_missing: _Optional[bool] = ...) -> None: ...
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    AUTO_EXPAND_INPUT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELDS_FIELD_NUMBER: _ClassVar[int]
    LABEL_SEP_FIELD_NUMBER: _ClassVar[int]
    LABEL_DIM_FIELD_NUMBER: _ClassVar[int]
    EXTRA_LABEL_FUNC_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_BUFFER_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_EPOCHS_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    FILE_SHARD_FIELD_NUMBER: _ClassVar[int]
    INPUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    SELECTED_COLS_FIELD_NUMBER: _ClassVar[int]
    SELECTED_COL_TYPES_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    RTP_SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ERROR_FIELD_NUMBER: _ClassVar[int]
    PAI_WORKER_QUEUE_FIELD_NUMBER: _ClassVar[int]
    PAI_WORKER_SLICE_NUM_FIELD_NUMBER: _ClassVar[int]
    CHIEF_REDUNDANT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    DATA_COMPRESSION_TYPE_FIELD_NUMBER: _ClassVar[int]
    N_DATA_BATCH_TFRECORD_FIELD_NUMBER: _ClassVar[int]
    WITH_HEADER_FIELD_NUMBER: _ClassVar[int]
    FEATURE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_V2_FIELD_NUMBER: _ClassVar[int]
    HARD_NEGATIVE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    HARD_NEGATIVE_SAMPLER_V2_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_IN_MEMORY_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_FROM_DATA_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    SIDE_TABLES_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_FIELD_NUMBER: _ClassVar[int]
    EVAL_BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SKIP_LINES_FIELD_NUMBER: _ClassVar[int]
    MAX_SKIPPED_SHARE_FIELD_NUMBER: _ClassVar[int]
    CACHE_MEGABYTES_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_SUCCESS_MARKER_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    auto_expand_input_fields: bool
    label_fields: _containers.RepeatedScalarFieldContainer[str]
    label_sep: _containers.RepeatedScalarFieldContainer[str]
    label_dim: _containers.RepeatedScalarFieldContainer[int]
    extra_label_func: _containers.RepeatedCompositeFieldContainer[DatasetConfig.LabelFunction]
    shuffle: bool
    shuffle_buffer_size: int
    num_epochs: int
    prefetch_size: int
    shard: bool
    file_shard: bool
    input_type: DatasetConfig.InputType
    separator: str
    num_parallel_calls: int
    selected_cols: str
    selected_col_types: str
    input_fields: _containers.RepeatedCompositeFieldContainer[DatasetConfig.Field]
    rtp_separator: str
    ignore_error: bool
    pai_worker_queue: bool
    pai_worker_slice_num: int
    chief_redundant: bool
    sample_weight: str
    data_compression_type: str
    n_data_batch_tfrecord: int
    with_header: bool
    feature_fields: _containers.RepeatedScalarFieldContainer[str]
    negative_sampler: NegativeSampler
    negative_sampler_v2: NegativeSamplerV2
    hard_negative_sampler: HardNegativeSampler
    hard_negative_sampler_v2: HardNegativeSamplerV2
    negative_sampler_in_memory: NegativeSamplerInMemory
    negative_sampler_from_data: NegativeSamplerFromData
    history: _sequential_pb2.History
    side_tables: _containers.RepeatedCompositeFieldContainer[_side_tables_pb2.SideTable]
    holdout: Holdout
    eval_batch_size: int
    drop_remainder: bool
    encoding: str
    skip_lines: int
    max_skipped_share: float
    cache_megabytes: int
    require_success_marker: bool
    def __init__(self, batch_size: _Optional[int] = ..., auto_expand_input_fields: _Optional[bool] = ..., label_fields: _Optional[_Iterable[str]] = ..., label_sep: _Optional[_Iterable[str]] = ..., label_dim: _Optional[_Iterable[int]] = ..., extra_label_func: _Optional[_Iterable[_Union[DatasetConfig.LabelFunction, _Mapping]]] = ..., shuffle: _Optional[bool] = ..., shuffle_buffer_size: _Optional[int] = ..., num_epochs: _Optional[int] = ..., prefetch_size: _Optional[int] = ..., shard: _Optional[bool] = ..., file_shard: _Optional[bool] = ..., input_type: _Optional[_Union[DatasetConfig.InputType, str]] = ..., separator: _Optional[str] = ..., num_parallel_calls: _Optional[int] = ..., selected_cols: _Optional[str] = ..., selected_col_types: _Optional[str] = ..., input_fields: _Optional[_Iterable[_Union[DatasetConfig.Field, _Mapping]]] = ..., rtp_separator: _Optional[str] = ..., ignore_error: _Optional[bool] = ..., pai_worker_queue: _Optional[bool] = ..., pai_worker_slice_num: _Optional[int] = ..., chief_redundant: _Optional[bool] = ..., sample_weight: _Optional[str] = ..., data_compression_type: _Optional[str] = ..., n_data_batch_tfrecord: _Optional[int] = ..., with_header: _Optional[bool] = ..., feature_fields: _Optional[_Iterable[str]] = ..., negative_sampler: _Optional[_Union[NegativeSampler, _Mapping]] = ..., negative_sampler_v2: _Optional[_Union[NegativeSamplerV2, _Mapping]] = ..., hard_negative_sampler: _Optional[_Union[HardNegativeSampler, _Mapping]] = ..., hard_negative_sampler_v2: _Optional[_Union[HardNegativeSamplerV2, _Mapping]] = ..., negative_sampler_in_memory: _Optional[_Union[NegativeSamplerInMemory, _Mapping]] = ..., negative_sampler_from_data: _Optional[_Union[NegativeSamplerFromData, _Mapping]] = ..., history: _Optional[_Union[_sequential_pb2.History, _Mapping]] = ..., side_tables: _Optional[_Iterable[_Union[_side_tables_pb2.SideTable, _Mapping]]] = ..., holdout: _Optional[_Union[Holdout, _Mapping]] = ..., eval_batch_size: _Optional[int] = ..., drop_remainder: _Optional[bool] = ..., encoding: _Optional[str] = ..., skip_lines: _Optional[int] = ..., max_skipped_share: _Optional[float] = ..., cache_megabytes: _Optional[int] = ..., require_success_marker: _Optional[bool] = ...) -> None: ...

class Holdout(_message.Message):
    __slots__ = ("share", "time_field", "since")
    SHARE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    share: float
    time_field: str
    since: str
    def __init__(self, share: _Optional[float] = ..., time_field: _Optional[str] = ..., since: _Optional[str] = ...) -> None: ...

class KafkaServer(_message.Message):
    __slots__ = ("server", "topic", "group", "offset_info", "offset_time", "config_global", "config_topic")
    SERVER_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    OFFSET_INFO_FIELD_NUMBER: _ClassVar[int]
    OFFSET_TIME_FIELD_NUMBER: _ClassVar[int]
    CONFIG_GLOBAL_FIELD_NUMBER: _ClassVar[int]
    CONFIG_TOPIC_FIELD_NUMBER: _ClassVar[int]
    server: str
    topic: str
    group: str
    offset_info: str
    offset_time: str
    config_global: _containers.RepeatedScalarFieldContainer[str]
    config_topic: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, server: _Optional[str] = ..., topic: _Optional[str] = ..., group: _Optional[str] = ..., offset_info: _Optional[str] = ..., offset_time: _Optional[str] = ..., config_global: _Optional[_Iterable[str]] = ..., config_topic: _Optional[_Iterable[str]] = ...) -> None: ...

class DatahubServer(_message.Message):
    __slots__ = ("akId", "akSecret", "endpoint", "project", "topic", "offset_info", "offset_time")
    AKID_FIELD_NUMBER: _ClassVar[int]
    AKSECRET_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    OFFSET_INFO_FIELD_NUMBER: _ClassVar[int]
    OFFSET_TIME_FIELD_NUMBER: _ClassVar[int]
    akId: str
    akSecret: str
    endpoint: str
    project: str
    topic: str
    offset_info: str
    offset_time: str
    def __init__(self, akId: _Optional[str] = ..., akSecret: _Optional[str] = ..., endpoint: _Optional[str] = ..., project: _Optional[str] = ..., topic: _Optional[str] = ..., offset_info: _Optional[str] = ..., offset_time: _Optional[str] = ...) -> None: ...

class HiveConfig(_message.Message):
    __slots__ = ("host", "port", "username", "database", "table_name")
    HOST_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    USERNAME_FIELD_NUMBER: _ClassVar[int]
    DATABASE_FIELD_NUMBER: _ClassVar[int]
    TABLE_NAME_FIELD_NUMBER: _ClassVar[int]
    host: str
    port: int
    username: str
    database: str
    table_name: str
    def __init__(self, host: _Optional[str] = ..., port: _Optional[int] = ..., username: _Optional[str] = ..., database: _Optional[str] = ..., table_name: _Optional[str] = ...) -> None: ...

class BinaryDataInput(_message.Message):
    __slots__ = ("category_path", "dense_path", "label_path")
    CATEGORY_PATH_FIELD_NUMBER: _ClassVar[int]
    DENSE_PATH_FIELD_NUMBER: _ClassVar[int]
    LABEL_PATH_FIELD_NUMBER: _ClassVar[int]
    category_path: _containers.RepeatedScalarFieldContainer[str]
    dense_path: _containers.RepeatedScalarFieldContainer[str]
    label_path: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, category_path: _Optional[_Iterable[str]] = ..., dense_path: _Optional[_Iterable[str]] = ..., label_path: _Optional[_Iterable[str]] = ...) -> None: ...

class NegativeSampler(_message.Message):
    __slots__ = ("input_path", "num_sample", "attr_fields", "item_id_field", "attr_delimiter", "num_eval_sample", "field_delimiter")
    INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    input_path: str
    num_sample: int
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    item_id_field: str
    attr_delimiter: str
    num_eval_sample: int
    field_delimiter: str
    def __init__(self, input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., attr_fields: _Optional[_Iterable[str]] = ..., item_id_field: _Optional[str] = ..., attr_delimiter: _Optional[str] = ..., num_eval_sample: _Optional[int] = ..., field_delimiter: _Optional[str] = ...) -> None: ...

class NegativeSamplerV2(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "pos_edge_input_path", "num_sample", "attr_fields", "item_id_field", "user_id_field", "attr_delimiter", "num_eval_sample", "field_delimiter")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    POS_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    pos_edge_input_path: str
    num_sample: int
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    item_id_field: str
    user_id_field: str
    attr_delimiter: str
    num_eval_sample: int
    field_delimiter: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., pos_edge_input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., attr_fields: _Optional[_Iterable[str]] = ..., item_id_field: _Optional[str] = ..., user_id_field: _Optional[str] = ..., attr_delimiter: _Optional[str] = ..., num_eval_sample: _Optional[int] = ..., field_delimiter: _Optional[str] = ...) -> None: ...

class HardNegativeSampler(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "hard_neg_edge_input_path", "num_sample", "num_hard_sample", "attr_fields", "item_id_field", "user_id_field", "attr_delimiter", "num_eval_sample", "field_delimiter")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    HARD_NEG_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_HARD_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    hard_neg_edge_input_path: str
    num_sample: int
    num_hard_sample: int
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    item_id_field: str
    user_id_field: str
    attr_delimiter: str
    num_eval_sample: int
    field_delimiter: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., hard_neg_edge_input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_hard_sample: _Optional[int] = ..., attr_fields: _Optional[_Iterable[str]] = ..., item_id_field: _Optional[str] = ..., user_id_field: _Optional[str] = ..., attr_delimiter: _Optional[str] = ..., num_eval_sample: _Optional[int] = ..., field_delimiter: _Optional[str] = ...) -> None: ...

class HardNegativeSamplerV2(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "pos_edge_input_path", "hard_neg_edge_input_path", "num_sample", "num_hard_sample", "attr_fields", "item_id_field", "user_id_field", "attr_delimiter", "num_eval_sample", "field_delimiter")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    POS_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    HARD_NEG_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_HARD_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    pos_edge_input_path: str
    hard_neg_edge_input_path: str
    num_sample: int
    num_hard_sample: int
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    item_id_field: str
    user_id_field: str
    attr_delimiter: str
    num_eval_sample: int
    field_delimiter: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., pos_edge_input_path: _Optional[str] = ..., hard_neg_edge_input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_hard_sample: _Optional[int] = ..., attr_fields: _Optional[_Iterable[str]] = ..., item_id_field: _Optional[str] = ..., user_id_field: _Optional[str] = ..., attr_delimiter: _Optional[str] = ..., num_eval_sample: _Optional[int] = ..., field_delimiter: _Optional[str] = ...) -> None: ...

class NegativeSamplerFromData(_message.Message):
    __slots__ = ("num_sample", "num_eval_sample", "item_id_field", "user_id_field", "exclude_seen", "popularity_exponent", "log_q_correction")
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    POPULARITY_EXPONENT_FIELD_NUMBER: _ClassVar[int]
    LOG_Q_CORRECTION_FIELD_NUMBER: _ClassVar[int]
    num_sample: int
    num_eval_sample: int
    item_id_field: str
    user_id_field: str
    exclude_seen: bool
    popularity_exponent: float
    log_q_correction: bool
    def __init__(self, num_sample: _Optional[int] = ..., num_eval_sample: _Optional[int] = ..., item_id_field: _Optional[str] = ..., user_id_field: _Optional[str] = ..., exclude_seen: _Optional[bool] = ..., popularity_exponent: _Optional[float] = ..., log_q_correction: _Optional[bool] = ...) -> None: ...

class NegativeSamplerInMemory(_message.Message):
    __slots__ = ("input_path", "num_sample", "attr_fields", "item_id_field", "attr_delimiter", "num_eval_sample", "field_delimiter")
    INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    input_path: str
    num_sample: int
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    item_id_field: str
    attr_delimiter: str
    num_eval_sample: int
    field_delimiter: str
    def __init__(self, input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., attr_fields: _Optional[_Iterable[str]] = ..., item_id_field: _Optional[str] = ..., attr_delimiter: _Optional[str] = ..., num_eval_sample: _Optional[int] = ..., field_delimiter: _Optional[str] = ...) -> None: ...
