from shardrec.config.schema import layers_pb2 as _layers_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WideOrDeep(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DEEP: _ClassVar[WideOrDeep]
    WIDE: _ClassVar[WideOrDeep]
    WIDE_AND_DEEP: _ClassVar[WideOrDeep]
DEEP: WideOrDeep
WIDE: WideOrDeep
WIDE_AND_DEEP: WideOrDeep

class FeatureConfigV2(_message.Message):
    __slots__ = ("features", "embedding_on_cpu")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_ON_CPU_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[FeatureConfig]
    embedding_on_cpu: bool
    def __init__(self, features: _Optional[_Iterable[_Union[FeatureConfig, _Mapping]]] = ..., embedding_on_cpu: _Optional[bool] = ...) -> None: ...

class FeatureGroupConfig(_message.Message):
    __slots__ = ("group_name", "feature_names", "wide_deep", "sequence_features", "negative_sampler")
    GROUP_NAME_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    WIDE_DEEP_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FEATURES_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    group_name: str
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    wide_deep: WideOrDeep
    sequence_features: _containers.RepeatedCompositeFieldContainer[SeqAttGroupConfig]
    negative_sampler: bool
    def __init__(self, group_name: _Optional[str] = ..., feature_names: _Optional[_Iterable[str]] = ..., wide_deep: _Optional[_Union[WideOrDeep, str]] = ..., sequence_features: _Optional[_Iterable[_Union[SeqAttGroupConfig, _Mapping]]] = ..., negative_sampler: _Optional[bool] = ...) -> None: ...

class FeatureConfig(_message.Message):
    __slots__ = ("feature_name", "input_names", "feature_type", "embedding_name", "embedding_dim", "hash_bucket_size", "num_buckets", "boundaries", "separator", "kv_separator", "seq_multi_sep", "max_seq_len", "vocab_file", "vocab_list", "shared_names", "lookup_max_sel_elem_num", "max_partitions", "combiner", "initializer", "precision", "min_val", "max_val", "normalizer_fn", "raw_input_dim", "sequence_combiner", "sub_feature_type", "sequence_length", "expression", "ev_params", "combo_join_sep", "combo_input_seps", "time_part", "initial_vectors_path", "table_dir")
    class FeatureType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        IdFeature: _ClassVar[FeatureConfig.FeatureType]
        RawFeature: _ClassVar[FeatureConfig.FeatureType]
        TagFeature: _ClassVar[FeatureConfig.FeatureType]
        ComboFeature: _ClassVar[FeatureConfig.FeatureType]
        LookupFeature: _ClassVar[FeatureConfig.FeatureType]
        SequenceFeature: _ClassVar[FeatureConfig.FeatureType]
        ExprFeature: _ClassVar[FeatureConfig.FeatureType]
        PassThroughFeature: _ClassVar[FeatureConfig.FeatureType]
        TimeFeature: _ClassVar[FeatureConfig.FeatureType]
    IdFeature: FeatureConfig.FeatureType
    RawFeature: FeatureConfig.FeatureType
    TagFeature: FeatureConfig.FeatureType
    ComboFeature: FeatureConfig.FeatureType
    LookupFeature: FeatureConfig.FeatureType
    SequenceFeature: FeatureConfig.FeatureType
    ExprFeature: FeatureConfig.FeatureType
    PassThroughFeature: FeatureConfig.FeatureType
    TimeFeature: FeatureConfig.FeatureType
    class TimePart(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        HOUR: _ClassVar[FeatureConfig.TimePart]
        WEEKDAY: _ClassVar[FeatureConfig.TimePart]
        DAY: _ClassVar[FeatureConfig.TimePart]
        MONTH: _ClassVar[FeatureConfig.TimePart]
        YEAR: _ClassVar[FeatureConfig.TimePart]
    HOUR: FeatureConfig.TimePart
    WEEKDAY: FeatureConfig.TimePart
    DAY: FeatureConfig.TimePart
    MONTH: FeatureConfig.TimePart
    YEAR: FeatureConfig.TimePart
    class FieldType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        INT32: _ClassVar[FeatureConfig.FieldType]
        INT64: _ClassVar[FeatureConfig.FieldType]
        STRING: _ClassVar[FeatureConfig.FieldType]
        FLOAT: _ClassVar[FeatureConfig.FieldType]
        DOUBLE: _ClassVar[FeatureConfig.FieldType]
        BOOL: _ClassVar[FeatureConfig.FieldType]
    INT32: FeatureConfig.FieldType
    INT64: FeatureConfig.FieldType
    STRING: FeatureConfig.FieldType
    FLOAT: FeatureConfig.FieldType
    DOUBLE: FeatureConfig.FieldType
    BOOL: FeatureConfig.FieldType
    FEATURE_NAME_FIELD_NUMBER: _ClassVar[int]
    INPUT_NAMES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_TYPE_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_NAME_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKET_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    BOUNDARIES_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    KV_SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    SEQ_MULTI_SEP_FIELD_NUMBER: _ClassVar[int]
    MAX_SEQ_LEN_FIELD_NUMBER: _ClassVar[int]
    VOCAB_FILE_FIELD_NUMBER: _ClassVar[int]
    VOCAB_LIST_FIELD_NUMBER: _ClassVar[int]
    SHARED_NAMES_FIELD_NUMBER: _ClassVar[int]
    LOOKUP_MAX_SEL_ELEM_NUM_FIELD_NUMBER: _ClassVar[int]
    MAX_PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    COMBINER_FIELD_NUMBER: _ClassVar[int]
    INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    MIN_VAL_FIELD_NUMBER: _ClassVar[int]
    MAX_VAL_FIELD_NUMBER: _ClassVar[int]
    NORMALIZER_FN_FIELD_NUMBER: _ClassVar[int]
    RAW_INPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_COMBINER_FIELD_NUMBER: _ClassVar[int]
    SUB_FEATURE_TYPE_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    EV_PARAMS_FIELD_NUMBER: _ClassVar[int]
    COMBO_JOIN_SEP_FIELD_NUMBER: _ClassVar[int]
    COMBO_INPUT_SEPS_FIELD_NUMBER: _ClassVar[int]
    TIME_PART_FIELD_NUMBER: _ClassVar[int]
    INITIAL_VECTORS_PATH_FIELD_NUMBER: _ClassVar[int]
    TABLE_DIR_FIELD_NUMBER: _ClassVar[int]
    feature_name: str
    input_names: _containers.RepeatedScalarFieldContainer[str]
    feature_type: FeatureConfig.FeatureType
    embedding_name: str
    embedding_dim: int
    hash_bucket_size: int
    num_buckets: int
    boundaries: _containers.RepeatedScalarFieldContainer[float]
    separator: str
    kv_separator: str
    seq_multi_sep: str
    max_seq_len: int
    vocab_file: str
    vocab_list: _containers.RepeatedScalarFieldContainer[str]
    shared_names: _containers.RepeatedScalarFieldContainer[str]
    lookup_max_sel_elem_num: int
    max_partitions: int
    combiner: str
    initializer: Initializer
    precision: int
    min_val: float
    max_val: float
    normalizer_fn: str
    raw_input_dim: int
    sequence_combiner: SequenceCombiner
    sub_feature_type: FeatureConfig.FeatureType
    sequence_length: int
    expression: str
    ev_params: EVParams
    combo_join_sep: str
    combo_input_seps: _containers.RepeatedScalarFieldContainer[str]
    time_part: FeatureConfig.TimePart
    initial_vectors_path: str
    table_dir: str
    def __init__(self, feature_name: _Optional[str] = ..., input_names: _Optional[_Iterable[str]] = ..., feature_type: _Optional[_Union[FeatureConfig.FeatureType, str]] = ..., embedding_name: _Optional[str] = ..., embedding_dim: _Optional[int] = ..., hash_bucket_size: _Optional[int] = ..., num_buckets: _Optional[int] = ..., boundaries: _Optional[_Iterable[float]] = ..., separator: _Optional[str] = ..., kv_separator: _Optional[str] = ..., seq_multi_sep: _Optional[str] = ..., max_seq_len: _Optional[int] = ..., vocab_file: _Optional[str] = ..., vocab_list: _Optional[_Iterable[str]] = ..., shared_names: _Optional[_Iterable[str]] = ..., lookup_max_sel_elem_num: _Optional[int] = ..., max_partitions: _Optional[int] = ..., combiner: _Optional[str] = ..., initializer: _Optional[_Union[Initializer, _Mapping]] = ..., precision: _Optional[int] = ..., min_val: _Optional[float] = ..., max_val: _Optional[float] = ..., normalizer_fn: _Optional[str] = ..., raw_input_dim: _Optional[int] = ..., sequence_combiner: _Optional[_Union[SequenceCombiner, _Mapping]] = ..., sub_feature_type: _Optional[_Union[FeatureConfig.FeatureType, str]] = ..., sequence_length: _Optional[int] = ..., expression: _Optional[str] = ..., ev_params: _Optional[_Union[EVParams, _Mapping]] = ..., combo_join_sep: _Optional[str] = ..., combo_input_seps: _Optional[_Iterable[str]] = ..., time_part: _Optional[_Union[FeatureConfig.TimePart, str]] = ..., initial_vectors_path: _Optional[str] = ..., table_dir: _Optional[str] = ...) -> None: ...

class SeqAttGroupConfig(_message.Message):
    __slots__ = ("group_name", "seq_att_map", "tf_summary", "seq_dnn", "allow_key_search", "need_key_feature", "allow_key_transform", "transform_dnn")
    GROUP_NAME_FIELD_NUMBER: _ClassVar[int]
    SEQ_ATT_MAP_FIELD_NUMBER: _ClassVar[int]
    TF_SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SEQ_DNN_FIELD_NUMBER: _ClassVar[int]
    ALLOW_KEY_SEARCH_FIELD_NUMBER: _ClassVar[int]
    NEED_KEY_FEATURE_FIELD_NUMBER: _ClassVar[int]
    ALLOW_KEY_TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_DNN_FIELD_NUMBER: _ClassVar[int]
    group_name: str
    seq_att_map: _containers.RepeatedCompositeFieldContainer[SeqAttMap]
    tf_summary: bool
    seq_dnn: _layers_pb2.DNN
    allow_key_search: bool
    need_key_feature: bool
    allow_key_transform: bool
    transform_dnn: bool
    def __init__(self, group_name: _Optional[str] = ..., seq_att_map: _Optional[_Iterable[_Union[SeqAttMap, _Mapping]]] = ..., tf_summary: _Optional[bool] = ..., seq_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., allow_key_search: _Optional[bool] = ..., need_key_feature: _Optional[bool] = ..., allow_key_transform: _Optional[bool] = ..., transform_dnn: _Optional[bool] = ...) -> None: ...

class Initializer(_message.Message):
    __slots__ = ("truncated_normal_initializer", "random_normal_initializer", "glorot_normal_initializer", "constant_initializer")
    TRUNCATED_NORMAL_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    RANDOM_NORMAL_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    GLOROT_NORMAL_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    truncated_normal_initializer: TruncatedNormalInitializer
    random_normal_initializer: RandomNormalInitializer
    glorot_normal_initializer: GlorotNormalInitializer
    constant_initializer: ConstantInitializer
    def __init__(self, truncated_normal_initializer: _Optional[_Union[TruncatedNormalInitializer, _Mapping]] = ..., random_normal_initializer: _Optional[_Union[RandomNormalInitializer, _Mapping]] = ..., glorot_normal_initializer: _Optional[_Union[GlorotNormalInitializer, _Mapping]] = ..., constant_initializer: _Optional[_Union[ConstantInitializer, _Mapping]] = ...) -> None: ...

class SequenceCombiner(_message.Message):
    __slots__ = ("attention", "multi_head_attention", "text_cnn")
    ATTENTION_FIELD_NUMBER: _ClassVar[int]
    MULTI_HEAD_ATTENTION_FIELD_NUMBER: _ClassVar[int]
    TEXT_CNN_FIELD_NUMBER: _ClassVar[int]
    attention: AttentionCombiner
    multi_head_attention: MultiHeadAttentionCombiner
    text_cnn: _layers_pb2.TextCNN
    def __init__(self, attention: _Optional[_Union[AttentionCombiner, _Mapping]] = ..., multi_head_attention: _Optional[_Union[MultiHeadAttentionCombiner, _Mapping]] = ..., text_cnn: _Optional[_Union[_layers_pb2.TextCNN, _Mapping]] = ...) -> None: ...

class EVParams(_message.Message):
    __slots__ = ("filter_freq", "steps_to_live", "use_cache", "init_capacity", "max_capacity")
    FILTER_FREQ_FIELD_NUMBER: _ClassVar[int]
    STEPS_TO_LIVE_FIELD_NUMBER: _ClassVar[int]
    USE_CACHE_FIELD_NUMBER: _ClassVar[int]
    INIT_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    MAX_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    filter_freq: int
    steps_to_live: int
    use_cache: bool
    init_capacity: int
    max_capacity: int
    def __init__(self, filter_freq: _Optional[int] = ..., steps_to_live: _Optional[int] = ..., use_cache: _Optional[bool] = ..., init_capacity: _Optional[int] = ..., max_capacity: _Optional[int] = ...) -> None: ...

class SeqAttMap(_message.Message):
    __slots__ = ("key", "hist_seq", "aux_hist_seq")
    KEY_FIELD_NUMBER: _ClassVar[int]
    HIST_SEQ_FIELD_NUMBER: _ClassVar[int]
    AUX_HIST_SEQ_FIELD_NUMBER: _ClassVar[int]
    key: _containers.RepeatedScalarFieldContainer[str]
    hist_seq: _containers.RepeatedScalarFieldContainer[str]
    aux_hist_seq: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, key: _Optional[_Iterable[str]] = ..., hist_seq: _Optional[_Iterable[str]] = ..., aux_hist_seq: _Optional[_Iterable[str]] = ...) -> None: ...

class TruncatedNormalInitializer(_message.Message):
    __slots__ = ("mean", "stddev")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    STDDEV_FIELD_NUMBER: _ClassVar[int]
    mean: float
    stddev: float
    def __init__(self, mean: _Optional[float] = ..., stddev: _Optional[float] = ...) -> None: ...

class RandomNormalInitializer(_message.Message):
    __slots__ = ("mean", "stddev")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    STDDEV_FIELD_NUMBER: _ClassVar[int]
    mean: float
    stddev: float
    def __init__(self, mean: _Optional[float] = ..., stddev: _Optional[float] = ...) -> None: ...

class GlorotNormalInitializer(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ConstantInitializer(_message.Message):
    __slots__ = ("consts",)
    CONSTS_FIELD_NUMBER: _ClassVar[int]
    consts: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, consts: _Optional[_Iterable[float]] = ...) -> None: ...

class AttentionCombiner(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MultiHeadAttentionCombiner(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
