from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DistributionStrategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NoStrategy: _ClassVar[DistributionStrategy]
    PSStrategy: _ClassVar[DistributionStrategy]
    MirroredStrategy: _ClassVar[DistributionStrategy]
    CollectiveAllReduceStrategy: _ClassVar[DistributionStrategy]
    ExascaleStrategy: _ClassVar[DistributionStrategy]
    MultiWorkerMirroredStrategy: _ClassVar[DistributionStrategy]
    HorovodStrategy: _ClassVar[DistributionStrategy]
    SokStrategy: _ClassVar[DistributionStrategy]
    EmbeddingParallelStrategy: _ClassVar[DistributionStrategy]
NoStrategy: DistributionStrategy
PSStrategy: DistributionStrategy
MirroredStrategy: DistributionStrategy
CollectiveAllReduceStrategy: DistributionStrategy
ExascaleStrategy: DistributionStrategy
MultiWorkerMirroredStrategy: DistributionStrategy
HorovodStrategy: DistributionStrategy
SokStrategy: DistributionStrategy
EmbeddingParallelStrategy: DistributionStrategy

class TrainConfig(_message.Message):
    __slots__ = ("optimizer_config", "gradient_clipping_by_norm", "num_steps", "fine_tune_checkpoint", "fine_tune_ckpt_var_map", "sync_replicas", "sparse_accumulator_type", "startup_delay_steps", "save_checkpoints_steps", "save_checkpoints_secs", "keep_checkpoint_max", "save_summary_steps", "log_step_count_steps", "is_profiling", "force_restore_shape_compatible", "train_distribute", "num_gpus_per_worker", "summary_model_vars", "protocol", "inter_op_parallelism_threads", "intra_op_parallelism_threads", "tensor_fuse", "write_graph", "freeze_gradient", "incr_save_config", "enable_oss_stop_signal", "dead_line", "seed", "precision", "sharding", "place_embedding_on_cpu", "replicated_rows", "fine_tune_allow_changes")
    OPTIMIZER_CONFIG_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_BY_NORM_FIELD_NUMBER: _ClassVar[int]
    NUM_STEPS_FIELD_NUMBER: _ClassVar[int]
    FINE_TUNE_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    FINE_TUNE_CKPT_VAR_MAP_FIELD_NUMBER: _ClassVar[int]
    SYNC_REPLICAS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_ACCUMULATOR_TYPE_FIELD_NUMBER: _ClassVar[int]
    STARTUP_DELAY_STEPS_FIELD_NUMBER: _ClassVar[int]
    SAVE_CHECKPOINTS_STEPS_FIELD_NUMBER: _ClassVar[int]
    SAVE_CHECKPOINTS_SECS_FIELD_NUMBER: _ClassVar[int]
    KEEP_CHECKPOINT_MAX_FIELD_NUMBER: _ClassVar[int]
    SAVE_SUMMARY_STEPS_FIELD_NUMBER: _ClassVar[int]
    LOG_STEP_COUNT_STEPS_FIELD_NUMBER: _ClassVar[int]
    IS_PROFILING_FIELD_NUMBER: _ClassVar[int]
    FORCE_RESTORE_SHAPE_COMPATIBLE_FIELD_NUMBER: _ClassVar[int]
    TRAIN_DISTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    NUM_GPUS_PER_WORKER_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_MODEL_VARS_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    INTER_OP_PARALLELISM_THREADS_FIELD_NUMBER: _ClassVar[int]
    INTRA_OP_PARALLELISM_THREADS_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FUSE_FIELD_NUMBER: _ClassVar[int]
    WRITE_GRAPH_FIELD_NUMBER: _ClassVar[int]
    FREEZE_GRADIENT_FIELD_NUMBER: _ClassVar[int]
    INCR_SAVE_CONFIG_FIELD_NUMBER: _ClassVar[int]
    ENABLE_OSS_STOP_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    DEAD_LINE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    SHARDING_FIELD_NUMBER: _ClassVar[int]
    PLACE_EMBEDDING_ON_CPU_FIELD_NUMBER: _ClassVar[int]
    REPLICATED_ROWS_FIELD_NUMBER: _ClassVar[int]
    FINE_TUNE_ALLOW_CHANGES_FIELD_NUMBER: _ClassVar[int]
    optimizer_config: _containers.RepeatedCompositeFieldContainer[Optimizer]
    gradient_clipping_by_norm: float
    num_steps: int
    fine_tune_checkpoint: str
    fine_tune_ckpt_var_map: str
    sync_replicas: bool
    sparse_accumulator_type: str
    startup_delay_steps: float
    save_checkpoints_steps: int
    save_checkpoints_secs: int
    keep_checkpoint_max: int
    save_summary_steps: int
    log_step_count_steps: int
    is_profiling: bool
    force_restore_shape_compatible: bool
    train_distribute: DistributionStrategy
    num_gpus_per_worker: int
    summary_model_vars: bool
    protocol: str
    inter_op_parallelism_threads: int
    intra_op_parallelism_threads: int
    tensor_fuse: bool
    write_graph: bool
    freeze_gradient: _containers.RepeatedScalarFieldContainer[str]
    incr_save_config: IncrementSaveConfig
    enable_oss_stop_signal: bool
    dead_line: str
    seed: int
    precision: str
    sharding: _containers.RepeatedCompositeFieldContainer[ShardingRules]
    place_embedding_on_cpu: bool
    replicated_rows: int
    fine_tune_allow_changes: bool
    def __init__(self, optimizer_config: _Optional[_Iterable[_Union[Optimizer, _Mapping]]] = ..., gradient_clipping_by_norm: _Optional[float] = ..., num_steps: _Optional[int] = ..., fine_tune_checkpoint: _Optional[str] = ..., fine_tune_ckpt_var_map: _Optional[str] = ..., sync_replicas: _Optional[bool] = ..., sparse_accumulator_type: _Optional[str] = ..., startup_delay_steps: _Optional[float] = ..., save_checkpoints_steps: _Optional[int] = ..., save_checkpoints_secs: _Optional[int] = ..., keep_checkpoint_max: _Optional[int] = ..., save_summary_steps: _Optional[int] = ..., log_step_count_steps: _Optional[int] = ..., is_profiling: _Optional[bool] = ..., force_restore_shape_compatible: _Optional[bool] = ..., train_distribute: _Optional[_Union[DistributionStrategy, str]] = ..., num_gpus_per_worker: _Optional[int] = ..., summary_model_vars: _Optional[bool] = ..., protocol: _Optional[str] = ..., inter_op_parallelism_threads: _Optional[int] = ..., intra_op_parallelism_threads: _Optional[int] = ..., tensor_fuse: _Optional[bool] = ..., write_graph: _Optional[bool] = ..., freeze_gradient: _Optional[_Iterable[str]] = ..., incr_save_config: _Optional[_Union[IncrementSaveConfig, _Mapping]] = ..., enable_oss_stop_signal: _Optional[bool] = ..., dead_line: _Optional[str] = ..., seed: _Optional[int] = ..., precision: _Optional[str] = ..., sharding: _Optional[_Iterable[_Union[ShardingRules, _Mapping]]] = ..., place_embedding_on_cpu: _Optional[bool] = ..., replicated_rows: _Optional[int] = ..., fine_tune_allow_changes: _Optional[bool] = ...) -> None: ...

class ExportConfig(_message.Message):
    __slots__ = ("batch_size", "exporter_type", "best_exporter_metric", "metric_bigger", "enable_early_stop", "early_stop_func", "early_stop_params", "max_check_steps", "multi_placeholder", "exports_to_keep", "multi_value_fields", "auto_multi_value", "placeholder_named_by_input", "filter_inputs", "export_features", "export_rtp_outputs", "asset_files", "ranking_score")
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    EXPORTER_TYPE_FIELD_NUMBER: _ClassVar[int]
    BEST_EXPORTER_METRIC_FIELD_NUMBER: _ClassVar[int]
    METRIC_BIGGER_FIELD_NUMBER: _ClassVar[int]
    ENABLE_EARLY_STOP_FIELD_NUMBER: _ClassVar[int]
    EARLY_STOP_FUNC_FIELD_NUMBER: _ClassVar[int]
    EARLY_STOP_PARAMS_FIELD_NUMBER: _ClassVar[int]
    MAX_CHECK_STEPS_FIELD_NUMBER: _ClassVar[int]
    MULTI_PLACEHOLDER_FIELD_NUMBER: _ClassVar[int]
    EXPORTS_TO_KEEP_FIELD_NUMBER: _ClassVar[int]
    MULTI_VALUE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    AUTO_MULTI_VALUE_FIELD_NUMBER: _ClassVar[int]
    PLACEHOLDER_NAMED_BY_INPUT_FIELD_NUMBER: _ClassVar[int]
    FILTER_INPUTS_FIELD_NUMBER: _ClassVar[int]
    EXPORT_FEATURES_FIELD_NUMBER: _ClassVar[int]
    EXPORT_RTP_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    ASSET_FILES_FIELD_NUMBER: _ClassVar[int]
    RANKING_SCORE_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    exporter_type: str
    best_exporter_metric: str
    metric_bigger: bool
    enable_early_stop: bool
    early_stop_func: str
    early_stop_params: str
    max_check_steps: int
    multi_placeholder: bool
    exports_to_keep: int
    multi_value_fields: MultiValueFields
    auto_multi_value: bool
    placeholder_named_by_input: bool
    filter_inputs: bool
    export_features: bool
    export_rtp_outputs: bool
    asset_files: _containers.RepeatedScalarFieldContainer[str]
    ranking_score: str
    def __init__(self, batch_size: _Optional[int] = ..., exporter_type: _Optional[str] = ..., best_exporter_metric: _Optional[str] = ..., metric_bigger: _Optional[bool] = ..., enable_early_stop: _Optional[bool] = ..., early_stop_func: _Optional[str] = ..., early_stop_params: _Optional[str] = ..., max_check_steps: _Optional[int] = ..., multi_placeholder: _Optional[bool] = ..., exports_to_keep: _Optional[int] = ..., multi_value_fields: _Optional[_Union[MultiValueFields, _Mapping]] = ..., auto_multi_value: _Optional[bool] = ..., placeholder_named_by_input: _Optional[bool] = ..., filter_inputs: _Optional[bool] = ..., export_features: _Optional[bool] = ..., export_rtp_outputs: _Optional[bool] = ..., asset_files: _Optional[_Iterable[str]] = ..., ranking_score: _Optional[str] = ...) -> None: ...

class Optimizer(_message.Message):
    __slots__ = ("rms_prop_optimizer", "momentum_optimizer", "adam_optimizer", "momentumw_optimizer", "adamw_optimizer", "adam_async_optimizer", "adagrad_optimizer", "ftrl_optimizer", "adam_asyncw_optimizer", "lazy_adam_optimizer", "use_moving_average", "moving_average_decay", "embedding_learning_rate_multiplier")
    RMS_PROP_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    ADAM_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    MOMENTUMW_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    ADAMW_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    ADAM_ASYNC_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    ADAGRAD_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    FTRL_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    ADAM_ASYNCW_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    LAZY_ADAM_OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    USE_MOVING_AVERAGE_FIELD_NUMBER: _ClassVar[int]
    MOVING_AVERAGE_DECAY_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_LEARNING_RATE_MULTIPLIER_FIELD_NUMBER: _ClassVar[int]
    rms_prop_optimizer: RMSPropOptimizer
    momentum_optimizer: MomentumOptimizer
    adam_optimizer: AdamOptimizer
    momentumw_optimizer: MomentumWOptimizer
    adamw_optimizer: AdamWOptimizer
    adam_async_optimizer: AdamAsyncOptimizer
    adagrad_optimizer: AdagradOptimizer
    ftrl_optimizer: FtrlOptimizer
    adam_asyncw_optimizer: AdamAsyncWOptimizer
    lazy_adam_optimizer: LazyAdamOptimizer
    use_moving_average: bool
    moving_average_decay: float
    embedding_learning_rate_multiplier: float
    def __init__(self, rms_prop_optimizer: _Optional[_Union[RMSPropOptimizer, _Mapping]] = ..., momentum_optimizer: _Optional[_Union[MomentumOptimizer, _Mapping]] = ..., adam_optimizer: _Optional[_Union[AdamOptimizer, _Mapping]] = ..., momentumw_optimizer: _Optional[_Union[MomentumWOptimizer, _Mapping]] = ..., adamw_optimizer: _Optional[_Union[AdamWOptimizer, _Mapping]] = ..., adam_async_optimizer: _Optional[_Union[AdamAsyncOptimizer, _Mapping]] = ..., adagrad_optimizer: _Optional[_Union[AdagradOptimizer, _Mapping]] = ..., ftrl_optimizer: _Optional[_Union[FtrlOptimizer, _Mapping]] = ..., adam_asyncw_optimizer: _Optional[_Union[AdamAsyncWOptimizer, _Mapping]] = ..., lazy_adam_optimizer: _Optional[_Union[LazyAdamOptimizer, _Mapping]] = ..., use_moving_average: _Optional[bool] = ..., moving_average_decay: _Optional[float] = ..., embedding_learning_rate_multiplier: _Optional[float] = ...) -> None: ...

class IncrementSaveConfig(_message.Message):
    __slots__ = ("sparse_save_secs", "dense_save_secs", "sparse_save_steps", "dense_save_steps", "debug_save_update", "kafka", "datahub", "fs")
    class Kafka(_message.Message):
        __slots__ = ("server", "topic", "consumer")
        class Consumer(_message.Message):
            __slots__ = ("config_topic", "config_global", "offset", "timeout")
            CONFIG_TOPIC_FIELD_NUMBER: _ClassVar[int]
            CONFIG_GLOBAL_FIELD_NUMBER: _ClassVar[int]
            OFFSET_FIELD_NUMBER: _ClassVar[int]
            TIMEOUT_FIELD_NUMBER: _ClassVar[int]
            config_topic: str
            config_global: str
            offset: int
            timeout: int
            def __init__(self, config_topic: _Optional[str] = ..., config_global: _Optional[str] = ..., offset: _Optional[int] = ..., timeout: _Optional[int] = ...) -> None: ...
        SERVER_FIELD_NUMBER: _ClassVar[int]
        TOPIC_FIELD_NUMBER: _ClassVar[int]
        CONSUMER_FIELD_NUMBER: _ClassVar[int]
        server: str
        topic: str
        consumer: IncrementSaveConfig.Kafka.Consumer
        def __init__(self, server: _Optional[str] = ..., topic: _Optional[str] = ..., consumer: _Optional[_Union[IncrementSaveConfig.Kafka.Consumer, _Mapping]] = ...) -> None: ...
    class Datahub(_message.Message):
        __slots__ = ("akId", "akSecret", "region", "project", "topic", "consumer")
        class Consumer(_message.Message):
            __slots__ = ("offset", "timeout")
            OFFSET_FIELD_NUMBER: _ClassVar[int]
            TIMEOUT_FIELD_NUMBER: _ClassVar[int]
            offset: int
            timeout: int
            def __init__(self, offset: _Optional[int] = ..., timeout: _Optional[int] = ...) -> None: ...
        AKID_FIELD_NUMBER: _ClassVar[int]
        AKSECRET_FIELD_NUMBER: _ClassVar[int]
        REGION_FIELD_NUMBER: _ClassVar[int]
        PROJECT_FIELD_NUMBER: _ClassVar[int]
        TOPIC_FIELD_NUMBER: _ClassVar[int]
        CONSUMER_FIELD_NUMBER: _ClassVar[int]
        akId: str
        akSecret: str
        region: str
        project: str
        topic: str
        consumer: IncrementSaveConfig.Datahub.Consumer
        def __init__(self, akId: _Optional[str] = ..., akSecret: _Optional[str] = ..., region: _Optional[str] = ..., project: _Optional[str] = ..., topic: _Optional[str] = ..., consumer: _Optional[_Union[IncrementSaveConfig.Datahub.Consumer, _Mapping]] = ...) -> None: ...
    class File(_message.Message):
        __slots__ = ("incr_save_dir", "relative", "mount_path", "keep_secs")
        INCR_SAVE_DIR_FIELD_NUMBER: _ClassVar[int]
        RELATIVE_FIELD_NUMBER: _ClassVar[int]
        MOUNT_PATH_FIELD_NUMBER: _ClassVar[int]
        KEEP_SECS_FIELD_NUMBER: _ClassVar[int]
        incr_save_dir: str
        relative: bool
        mount_path: str
        keep_secs: int
        def __init__(self, incr_save_dir: _Optional[str] = ..., relative: _Optional[bool] = ..., mount_path: _Optional[str] = ..., keep_secs: _Optional[int] = ...) -> None: ...
    SPARSE_SAVE_SECS_FIELD_NUMBER: _ClassVar[int]
    DENSE_SAVE_SECS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_SAVE_STEPS_FIELD_NUMBER: _ClassVar[int]
    DENSE_SAVE_STEPS_FIELD_NUMBER: _ClassVar[int]
    DEBUG_SAVE_UPDATE_FIELD_NUMBER: _ClassVar[int]
    KAFKA_FIELD_NUMBER: _ClassVar[int]
    DATAHUB_FIELD_NUMBER: _ClassVar[int]
    FS_FIELD_NUMBER: _ClassVar[int]
    sparse_save_secs: int
    dense_save_secs: int
    sparse_save_steps: int
    dense_save_steps: int
    debug_save_update: bool
    kafka: IncrementSaveConfig.Kafka
    datahub: IncrementSaveConfig.Datahub
    fs: IncrementSaveConfig.File
    def __init__(self, sparse_save_secs: _Optional[int] = ..., dense_save_secs: _Optional[int] = ..., sparse_save_steps: _Optional[int] = ..., dense_save_steps: _Optional[int] = ..., debug_save_update: _Optional[bool] = ..., kafka: _Optional[_Union[IncrementSaveConfig.Kafka, _Mapping]] = ..., datahub: _Optional[_Union[IncrementSaveConfig.Datahub, _Mapping]] = ..., fs: _Optional[_Union[IncrementSaveConfig.File, _Mapping]] = ...) -> None: ...

class ShardingRules(_message.Message):
    __slots__ = ("kernel", "fraction", "rules")
    class Rule(_message.Message):
        __slots__ = ("min_sizes", "fraction")
        MIN_SIZES_FIELD_NUMBER: _ClassVar[int]
        FRACTION_FIELD_NUMBER: _ClassVar[int]
        min_sizes: _containers.RepeatedScalarFieldContainer[int]
        fraction: float
        def __init__(self, min_sizes: _Optional[_Iterable[int]] = ..., fraction: _Optional[float] = ...) -> None: ...
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    kernel: str
    fraction: float
    rules: _containers.RepeatedCompositeFieldContainer[ShardingRules.Rule]
    def __init__(self, kernel: _Optional[str] = ..., fraction: _Optional[float] = ..., rules: _Optional[_Iterable[_Union[ShardingRules.Rule, _Mapping]]] = ...) -> None: ...

class MultiValueFields(_message.Message):
    __slots__ = ("input_name",)
    INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
    input_name: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, input_name: _Optional[_Iterable[str]] = ...) -> None: ...

class RMSPropOptimizer(_message.Message):
    __slots__ = ("learning_rate", "momentum_optimizer_value", "decay", "epsilon")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_OPTIMIZER_VALUE_FIELD_NUMBER: _ClassVar[int]
    DECAY_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    momentum_optimizer_value: float
    decay: float
    epsilon: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., momentum_optimizer_value: _Optional[float] = ..., decay: _Optional[float] = ..., epsilon: _Optional[float] = ...) -> None: ...

class MomentumOptimizer(_message.Message):
    __slots__ = ("learning_rate", "momentum_optimizer_value")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_OPTIMIZER_VALUE_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    momentum_optimizer_value: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., momentum_optimizer_value: _Optional[float] = ...) -> None: ...

class AdamOptimizer(_message.Message):
    __slots__ = ("learning_rate", "beta1", "beta2")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    beta1: float
    beta2: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ...) -> None: ...

class MomentumWOptimizer(_message.Message):
    __slots__ = ("learning_rate", "weight_decay", "momentum_optimizer_value")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_OPTIMIZER_VALUE_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    weight_decay: float
    momentum_optimizer_value: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., weight_decay: _Optional[float] = ..., momentum_optimizer_value: _Optional[float] = ...) -> None: ...

class AdamWOptimizer(_message.Message):
    __slots__ = ("learning_rate", "weight_decay", "beta1", "beta2")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    weight_decay: float
    beta1: float
    beta2: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., weight_decay: _Optional[float] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ...) -> None: ...

class AdamAsyncOptimizer(_message.Message):
    __slots__ = ("learning_rate", "beta1", "beta2")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    beta1: float
    beta2: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ...) -> None: ...

class AdagradOptimizer(_message.Message):
    __slots__ = ("learning_rate", "initial_accumulator_value")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    INITIAL_ACCUMULATOR_VALUE_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    initial_accumulator_value: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., initial_accumulator_value: _Optional[float] = ...) -> None: ...

class FtrlOptimizer(_message.Message):
    __slots__ = ("learning_rate", "learning_rate_power", "initial_accumulator_value", "l1_reg", "l2_reg", "l2_shrinkage_reg")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_POWER_FIELD_NUMBER: _ClassVar[int]
    INITIAL_ACCUMULATOR_VALUE_FIELD_NUMBER: _ClassVar[int]
    L1_REG_FIELD_NUMBER: _ClassVar[int]
    L2_REG_FIELD_NUMBER: _ClassVar[int]
    L2_SHRINKAGE_REG_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    learning_rate_power: float
    initial_accumulator_value: float
    l1_reg: float
    l2_reg: float
    l2_shrinkage_reg: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., learning_rate_power: _Optional[float] = ..., initial_accumulator_value: _Optional[float] = ..., l1_reg: _Optional[float] = ..., l2_reg: _Optional[float] = ..., l2_shrinkage_reg: _Optional[float] = ...) -> None: ...

class AdamAsyncWOptimizer(_message.Message):
    __slots__ = ("learning_rate", "weight_decay", "beta1", "beta2")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    weight_decay: float
    beta1: float
    beta2: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., weight_decay: _Optional[float] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ...) -> None: ...

class LazyAdamOptimizer(_message.Message):
    __slots__ = ("learning_rate", "beta1", "beta2")
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    learning_rate: LearningRate
    beta1: float
    beta2: float
    def __init__(self, learning_rate: _Optional[_Union[LearningRate, _Mapping]] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ...) -> None: ...

class LearningRate(_message.Message):
    __slots__ = ("constant_learning_rate", "exponential_decay_learning_rate", "manual_step_learning_rate", "cosine_decay_learning_rate", "poly_decay_learning_rate", "transformer_learning_rate")
    CONSTANT_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    EXPONENTIAL_DECAY_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    MANUAL_STEP_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    COSINE_DECAY_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    POLY_DECAY_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    TRANSFORMER_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    constant_learning_rate: ConstantLearningRate
    exponential_decay_learning_rate: ExponentialDecayLearningRate
    manual_step_learning_rate: ManualStepLearningRate
    cosine_decay_learning_rate: CosineDecayLearningRate
    poly_decay_learning_rate: PolyDecayLearningRate
    transformer_learning_rate: TransformerLearningRate
    def __init__(self, constant_learning_rate: _Optional[_Union[ConstantLearningRate, _Mapping]] = ..., exponential_decay_learning_rate: _Optional[_Union[ExponentialDecayLearningRate, _Mapping]] = ..., manual_step_learning_rate: _Optional[_Union[ManualStepLearningRate, _Mapping]] = ..., cosine_decay_learning_rate: _Optional[_Union[CosineDecayLearningRate, _Mapping]] = ..., poly_decay_learning_rate: _Optional[_Union[PolyDecayLearningRate, _Mapping]] = ..., transformer_learning_rate: _Optional[_Union[TransformerLearningRate, _Mapping]] = ...) -> None: ...

class ConstantLearningRate(_message.Message):
    __slots__ = ("learning_rate",)
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    learning_rate: float
    def __init__(self, learning_rate: _Optional[float] = ...) -> None: ...

class ExponentialDecayLearningRate(_message.Message):
    __slots__ = ("initial_learning_rate", "decay_steps", "decay_factor", "staircase", "burnin_learning_rate", "burnin_steps", "min_learning_rate")
    INITIAL_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    DECAY_STEPS_FIELD_NUMBER: _ClassVar[int]
    DECAY_FACTOR_FIELD_NUMBER: _ClassVar[int]
    STAIRCASE_FIELD_NUMBER: _ClassVar[int]
    BURNIN_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    BURNIN_STEPS_FIELD_NUMBER: _ClassVar[int]
    MIN_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    initial_learning_rate: float
    decay_steps: int
    decay_factor: float
    staircase: bool
    burnin_learning_rate: float
    burnin_steps: int
    min_learning_rate: float
    def __init__(self, initial_learning_rate: _Optional[float] = ..., decay_steps: _Optional[int] = ..., decay_factor: _Optional[float] = ..., staircase: _Optional[bool] = ..., burnin_learning_rate: _Optional[float] = ..., burnin_steps: _Optional[int] = ..., min_learning_rate: _Optional[float] = ...) -> None: ...

class ManualStepLearningRate(_message.Message):
    __slots__ = ("initial_learning_rate", "schedule", "warmup")
    class LearningRateSchedule(_message.Message):
        __slots__ = ("step", "learning_rate")
        STEP_FIELD_NUMBER: _ClassVar[int]
        LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
        step: int
        learning_rate: float
        def __init__(self, step: _Optional[int] = ..., learning_rate: _Optional[float] = ...) -> None: ...
    INITIAL_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    WARMUP_FIELD_NUMBER: _ClassVar[int]
    initial_learning_rate: float
    schedule: _containers.RepeatedCompositeFieldContainer[ManualStepLearningRate.LearningRateSchedule]
    warmup: bool
    def __init__(self, initial_learning_rate: _Optional[float] = ..., schedule: _Optional[_Iterable[_Union[ManualStepLearningRate.LearningRateSchedule, _Mapping]]] = ..., warmup: _Optional[bool] = ...) -> None: ...

class CosineDecayLearningRate(_message.Message):
    __slots__ = ("learning_rate_base", "total_steps", "warmup_learning_rate", "warmup_steps", "hold_base_rate_steps")
    LEARNING_RATE_BASE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    WARMUP_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    WARMUP_STEPS_FIELD_NUMBER: _ClassVar[int]
    HOLD_BASE_RATE_STEPS_FIELD_NUMBER: _ClassVar[int]
    learning_rate_base: float
    total_steps: int
    warmup_learning_rate: float
    warmup_steps: int
    hold_base_rate_steps: int
    def __init__(self, learning_rate_base: _Optional[float] = ..., total_steps: _Optional[int] = ..., warmup_learning_rate: _Optional[float] = ..., warmup_steps: _Optional[int] = ..., hold_base_rate_steps: _Optional[int] = ...) -> None: ...

class PolyDecayLearningRate(_message.Message):
    __slots__ = ("learning_rate_base", "total_steps", "power", "end_learning_rate")
    LEARNING_RATE_BASE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    END_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    learning_rate_base: float
    total_steps: int
    power: float
    end_learning_rate: float
    def __init__(self, learning_rate_base: _Optional[float] = ..., total_steps: _Optional[int] = ..., power: _Optional[float] = ..., end_learning_rate: _Optional[float] = ...) -> None: ...

class TransformerLearningRate(_message.Message):
    __slots__ = ("learning_rate_base", "hidden_size", "warmup_steps", "step_scaling_rate")
    LEARNING_RATE_BASE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
    WARMUP_STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_SCALING_RATE_FIELD_NUMBER: _ClassVar[int]
    learning_rate_base: float
    hidden_size: int
    warmup_steps: int
    step_scaling_rate: float
    def __init__(self, learning_rate_base: _Optional[float] = ..., hidden_size: _Optional[int] = ..., warmup_steps: _Optional[int] = ..., step_scaling_rate: _Optional[float] = ...) -> None: ...
