from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DNN(_message.Message):
    __slots__ = ("hidden_units", "dropout_ratio", "activation", "use_bn")
    HIDDEN_UNITS_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    USE_BN_FIELD_NUMBER: _ClassVar[int]
    hidden_units: _containers.RepeatedScalarFieldContainer[int]
    dropout_ratio: _containers.RepeatedScalarFieldContainer[float]
    activation: str
    use_bn: bool
    def __init__(self, hidden_units: _Optional[_Iterable[int]] = ..., dropout_ratio: _Optional[_Iterable[float]] = ..., activation: _Optional[str] = ..., use_bn: _Optional[bool] = ...) -> None: ...

class BackboneTower(_message.Message):
    __slots__ = ("packages", "blocks", "concat_blocks", "output_blocks", "top_mlp")
    PACKAGES_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    CONCAT_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    TOP_MLP_FIELD_NUMBER: _ClassVar[int]
    packages: _containers.RepeatedCompositeFieldContainer[BlockPackage]
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    concat_blocks: _containers.RepeatedScalarFieldContainer[str]
    output_blocks: _containers.RepeatedScalarFieldContainer[str]
    top_mlp: MLP
    def __init__(self, packages: _Optional[_Iterable[_Union[BlockPackage, _Mapping]]] = ..., blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ..., concat_blocks: _Optional[_Iterable[str]] = ..., output_blocks: _Optional[_Iterable[str]] = ..., top_mlp: _Optional[_Union[MLP, _Mapping]] = ...) -> None: ...

class BlockPackage(_message.Message):
    __slots__ = ("name", "blocks", "concat_blocks", "output_blocks")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    CONCAT_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    name: str
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    concat_blocks: _containers.RepeatedScalarFieldContainer[str]
    output_blocks: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ..., concat_blocks: _Optional[_Iterable[str]] = ..., output_blocks: _Optional[_Iterable[str]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("name", "inputs", "input_concat_axis", "merge_inputs_into_list", "extra_input_fn", "layers", "input_layer", "keras_layer", "recurrent", "repeat", "raw_input", "embedding_layer")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_CONCAT_AXIS_FIELD_NUMBER: _ClassVar[int]
    MERGE_INPUTS_INTO_LIST_FIELD_NUMBER: _ClassVar[int]
    EXTRA_INPUT_FN_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_FIELD_NUMBER: _ClassVar[int]
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    KERAS_LAYER_FIELD_NUMBER: _ClassVar[int]
    RECURRENT_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    RAW_INPUT_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_LAYER_FIELD_NUMBER: _ClassVar[int]
    name: str
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    input_concat_axis: int
    merge_inputs_into_list: bool
    extra_input_fn: str
    layers: _containers.RepeatedCompositeFieldContainer[Layer]
    input_layer: InputLayer
    keras_layer: KerasLayer
    recurrent: RecurrentLayer
    repeat: RepeatLayer
    raw_input: RawInputLayer
    embedding_layer: EmbeddingLayer
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., input_concat_axis: _Optional[int] = ..., merge_inputs_into_list: _Optional[bool] = ..., extra_input_fn: _Optional[str] = ..., layers: _Optional[_Iterable[_Union[Layer, _Mapping]]] = ..., input_layer: _Optional[_Union[InputLayer, _Mapping]] = ..., keras_layer: _Optional[_Union[KerasLayer, _Mapping]] = ..., recurrent: _Optional[_Union[RecurrentLayer, _Mapping]] = ..., repeat: _Optional[_Union[RepeatLayer, _Mapping]] = ..., raw_input: _Optional[_Union[RawInputLayer, _Mapping]] = ..., embedding_layer: _Optional[_Union[EmbeddingLayer, _Mapping]] = ..., **kwargs) -> None: ...

class MLP(_message.Message):
    __slots__ = ("hidden_units", "dropout_ratio", "activation", "use_bn", "use_final_bn", "final_activation", "use_bias", "initializer", "use_bn_after_activation", "use_final_bias", "add_to_outputs")
    HIDDEN_UNITS_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    USE_BN_FIELD_NUMBER: _ClassVar[int]
    USE_FINAL_BN_FIELD_NUMBER: _ClassVar[int]
    FINAL_ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    USE_BIAS_FIELD_NUMBER: _ClassVar[int]
    INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    USE_BN_AFTER_ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    USE_FINAL_BIAS_FIELD_NUMBER: _ClassVar[int]
    ADD_TO_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    hidden_units: _containers.RepeatedScalarFieldContainer[int]
    dropout_ratio: _containers.RepeatedScalarFieldContainer[float]
    activation: str
    use_bn: bool
    use_final_bn: bool
    final_activation: str
    use_bias: bool
    initializer: str
    use_bn_after_activation: bool
    use_final_bias: bool
    add_to_outputs: bool
    def __init__(self, hidden_units: _Optional[_Iterable[int]] = ..., dropout_ratio: _Optional[_Iterable[float]] = ..., activation: _Optional[str] = ..., use_bn: _Optional[bool] = ..., use_final_bn: _Optional[bool] = ..., final_activation: _Optional[str] = ..., use_bias: _Optional[bool] = ..., initializer: _Optional[str] = ..., use_bn_after_activation: _Optional[bool] = ..., use_final_bias: _Optional[bool] = ..., add_to_outputs: _Optional[bool] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("feature_group_name", "block_name", "package_name", "use_package_input", "input_fn", "input_slice", "ignore_input", "reset_input", "package_input", "package_input_fn")
    FEATURE_GROUP_NAME_FIELD_NUMBER: _ClassVar[int]
    BLOCK_NAME_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_NAME_FIELD_NUMBER: _ClassVar[int]
    USE_PACKAGE_INPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FN_FIELD_NUMBER: _ClassVar[int]
    INPUT_SLICE_FIELD_NUMBER: _ClassVar[int]
    IGNORE_INPUT_FIELD_NUMBER: _ClassVar[int]
    RESET_INPUT_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_INPUT_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_INPUT_FN_FIELD_NUMBER: _ClassVar[int]
    feature_group_name: str
    block_name: str
    package_name: str
    use_package_input: bool
    input_fn: str
    input_slice: str
    ignore_input: bool
    reset_input: InputLayer
    package_input: str
    package_input_fn: str
    def __init__(self, feature_group_name: _Optional[str] = ..., block_name: _Optional[str] = ..., package_name: _Optional[str] = ..., use_package_input: _Optional[bool] = ..., input_fn: _Optional[str] = ..., input_slice: _Optional[str] = ..., ignore_input: _Optional[bool] = ..., reset_input: _Optional[_Union[InputLayer, _Mapping]] = ..., package_input: _Optional[str] = ..., package_input_fn: _Optional[str] = ...) -> None: ...

class Layer(_message.Message):
    __slots__ = ("keras_layer", "recurrent", "repeat")
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    KERAS_LAYER_FIELD_NUMBER: _ClassVar[int]
    RECURRENT_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    keras_layer: KerasLayer
    recurrent: RecurrentLayer
    repeat: RepeatLayer
    def __init__(self, keras_layer: _Optional[_Union[KerasLayer, _Mapping]] = ..., recurrent: _Optional[_Union[RecurrentLayer, _Mapping]] = ..., repeat: _Optional[_Union[RepeatLayer, _Mapping]] = ..., **kwargs) -> None: ...

class InputLayer(_message.Message):
    __slots__ = ("do_batch_norm", "do_layer_norm", "dropout_rate", "feature_dropout_rate", "only_output_feature_list", "only_output_3d_tensor", "output_2d_tensor_and_feature_list", "output_seq_and_normal_feature", "wide_output_dim", "concat_seq_feature")
    DO_BATCH_NORM_FIELD_NUMBER: _ClassVar[int]
    DO_LAYER_NORM_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    ONLY_OUTPUT_FEATURE_LIST_FIELD_NUMBER: _ClassVar[int]
    ONLY_OUTPUT_3D_TENSOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_2D_TENSOR_AND_FEATURE_LIST_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SEQ_AND_NORMAL_FEATURE_FIELD_NUMBER: _ClassVar[int]
    WIDE_OUTPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    CONCAT_SEQ_FEATURE_FIELD_NUMBER: _ClassVar[int]
    do_batch_norm: bool
    do_layer_norm: bool
    dropout_rate: float
    feature_dropout_rate: float
    only_output_feature_list: bool
    only_output_3d_tensor: bool
    output_2d_tensor_and_feature_list: bool
    output_seq_and_normal_feature: bool
    wide_output_dim: int
    concat_seq_feature: bool
    def __init__(self, do_batch_norm: _Optional[bool] = ..., do_layer_norm: _Optional[bool] = ..., dropout_rate: _Optional[float] = ..., feature_dropout_rate: _Optional[float] = ..., only_output_feature_list: _Optional[bool] = ..., only_output_3d_tensor: _Optional[bool] = ..., output_2d_tensor_and_feature_list: _Optional[bool] = ..., output_seq_and_normal_feature: _Optional[bool] = ..., wide_output_dim: _Optional[int] = ..., concat_seq_feature: _Optional[bool] = ...) -> None: ...

class Lambda(_message.Message):
    __slots__ = ("expression",)
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    expression: str
    def __init__(self, expression: _Optional[str] = ...) -> None: ...

class KerasLayer(_message.Message):
    __slots__ = ("class_name", "st_params", "periodic_embedding", "auto_dis_embedding", "nary_dis_embedding", "fm", "mask_block", "masknet", "senet", "bilinear", "fibinet", "mlp", "din", "bst", "mmoe", "seq_aug", "ppnet", "text_cnn", "highway", "overlap", "dot_product", "attention", "multi_head_attention", "transformer", "text_encoder", "gate", "aitm", "cin")
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    ST_PARAMS_FIELD_NUMBER: _ClassVar[int]
    PERIODIC_EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    AUTO_DIS_EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    NARY_DIS_EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    FM_FIELD_NUMBER: _ClassVar[int]
    MASK_BLOCK_FIELD_NUMBER: _ClassVar[int]
    MASKNET_FIELD_NUMBER: _ClassVar[int]
    SENET_FIELD_NUMBER: _ClassVar[int]
    BILINEAR_FIELD_NUMBER: _ClassVar[int]
    FIBINET_FIELD_NUMBER: _ClassVar[int]
    MLP_FIELD_NUMBER: _ClassVar[int]
    DIN_FIELD_NUMBER: _ClassVar[int]
    BST_FIELD_NUMBER: _ClassVar[int]
    MMOE_FIELD_NUMBER: _ClassVar[int]
    SEQ_AUG_FIELD_NUMBER: _ClassVar[int]
    PPNET_FIELD_NUMBER: _ClassVar[int]
    TEXT_CNN_FIELD_NUMBER: _ClassVar[int]
    HIGHWAY_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    DOT_PRODUCT_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_FIELD_NUMBER: _ClassVar[int]
    MULTI_HEAD_ATTENTION_FIELD_NUMBER: _ClassVar[int]
    TRANSFORMER_FIELD_NUMBER: _ClassVar[int]
    TEXT_ENCODER_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    AITM_FIELD_NUMBER: _ClassVar[int]
    CIN_FIELD_NUMBER: _ClassVar[int]
    class_name: str
    st_params: _struct_pb2.Struct
    periodic_embedding: PeriodicEmbedding
    auto_dis_embedding: AutoDisEmbedding
    nary_dis_embedding: NaryDisEmbedding
    fm: FM
    mask_block: MaskBlock
    masknet: MaskNet
    senet: SENet
    bilinear: Bilinear
    fibinet: FiBiNet
    mlp: MLP
    din: DINEncoder
    bst: BSTEncoder
    mmoe: MMoELayer
    seq_aug: SequenceAugment
    ppnet: PPNet
    text_cnn: TextCNN
    highway: HighWayTower
    overlap: OverlapFeature
    dot_product: MappedDotProduct
    attention: Attention
    multi_head_attention: MultiHeadAttention
    transformer: Transformer
    text_encoder: TextEncoder
    gate: WeightedGate
    aitm: AITMTower
    cin: CIN
    def __init__(self, class_name: _Optional[str] = ..., st_params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., periodic_embedding: _Optional[_Union[PeriodicEmbedding, _Mapping]] = ..., auto_dis_embedding: _Optional[_Union[AutoDisEmbedding, _Mapping]] = ..., nary_dis_embedding: _Optional[_Union[NaryDisEmbedding, _Mapping]] = ..., fm: _Optional[_Union[FM, _Mapping]] = ..., mask_block: _Optional[_Union[MaskBlock, _Mapping]] = ..., masknet: _Optional[_Union[MaskNet, _Mapping]] = ..., senet: _Optional[_Union[SENet, _Mapping]] = ..., bilinear: _Optional[_Union[Bilinear, _Mapping]] = ..., fibinet: _Optional[_Union[FiBiNet, _Mapping]] = ..., mlp: _Optional[_Union[MLP, _Mapping]] = ..., din: _Optional[_Union[DINEncoder, _Mapping]] = ..., bst: _Optional[_Union[BSTEncoder, _Mapping]] = ..., mmoe: _Optional[_Union[MMoELayer, _Mapping]] = ..., seq_aug: _Optional[_Union[SequenceAugment, _Mapping]] = ..., ppnet: _Optional[_Union[PPNet, _Mapping]] = ..., text_cnn: _Optional[_Union[TextCNN, _Mapping]] = ..., highway: _Optional[_Union[HighWayTower, _Mapping]] = ..., overlap: _Optional[_Union[OverlapFeature, _Mapping]] = ..., dot_product: _Optional[_Union[MappedDotProduct, _Mapping]] = ..., attention: _Optional[_Union[Attention, _Mapping]] = ..., multi_head_attention: _Optional[_Union[MultiHeadAttention, _Mapping]] = ..., transformer: _Optional[_Union[Transformer, _Mapping]] = ..., text_encoder: _Optional[_Union[TextEncoder, _Mapping]] = ..., gate: _Optional[_Union[WeightedGate, _Mapping]] = ..., aitm: _Optional[_Union[AITMTower, _Mapping]] = ..., cin: _Optional[_Union[CIN, _Mapping]] = ...) -> None: ...

class RecurrentLayer(_message.Message):
    __slots__ = ("num_steps", "fixed_input_index", "keras_layer")
    NUM_STEPS_FIELD_NUMBER: _ClassVar[int]
    FIXED_INPUT_INDEX_FIELD_NUMBER: _ClassVar[int]
    KERAS_LAYER_FIELD_NUMBER: _ClassVar[int]
    num_steps: int
    fixed_input_index: int
    keras_layer: KerasLayer
    def __init__(self, num_steps: _Optional[int] = ..., fixed_input_index: _Optional[int] = ..., keras_layer: _Optional[_Union[KerasLayer, _Mapping]] = ...) -> None: ...

class RepeatLayer(_message.Message):
    __slots__ = ("num_repeat", "output_concat_axis", "keras_layer", "input_slice", "input_fn")
    NUM_REPEAT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_CONCAT_AXIS_FIELD_NUMBER: _ClassVar[int]
    KERAS_LAYER_FIELD_NUMBER: _ClassVar[int]
    INPUT_SLICE_FIELD_NUMBER: _ClassVar[int]
    INPUT_FN_FIELD_NUMBER: _ClassVar[int]
    num_repeat: int
    output_concat_axis: int
    keras_layer: KerasLayer
    input_slice: str
    input_fn: str
    def __init__(self, num_repeat: _Optional[int] = ..., output_concat_axis: _Optional[int] = ..., keras_layer: _Optional[_Union[KerasLayer, _Mapping]] = ..., input_slice: _Optional[str] = ..., input_fn: _Optional[str] = ...) -> None: ...

class RawInputLayer(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class EmbeddingLayer(_message.Message):
    __slots__ = ("embedding_dim", "vocab_size", "combiner", "concat")
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    COMBINER_FIELD_NUMBER: _ClassVar[int]
    CONCAT_FIELD_NUMBER: _ClassVar[int]
    embedding_dim: int
    vocab_size: int
    combiner: str
    concat: bool
    def __init__(self, embedding_dim: _Optional[int] = ..., vocab_size: _Optional[int] = ..., combiner: _Optional[str] = ..., concat: _Optional[bool] = ...) -> None: ...

class PeriodicEmbedding(_message.Message):
    __slots__ = ("embedding_dim", "sigma", "add_linear_layer", "linear_activation", "output_3d_tensor", "output_tensor_list")
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    SIGMA_FIELD_NUMBER: _ClassVar[int]
    ADD_LINEAR_LAYER_FIELD_NUMBER: _ClassVar[int]
    LINEAR_ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_3D_TENSOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TENSOR_LIST_FIELD_NUMBER: _ClassVar[int]
    embedding_dim: int
    sigma: float
    add_linear_layer: bool
    linear_activation: str
    output_3d_tensor: bool
    output_tensor_list: bool
    def __init__(self, embedding_dim: _Optional[int] = ..., sigma: _Optional[float] = ..., add_linear_layer: _Optional[bool] = ..., linear_activation: _Optional[str] = ..., output_3d_tensor: _Optional[bool] = ..., output_tensor_list: _Optional[bool] = ...) -> None: ...

class AutoDisEmbedding(_message.Message):
    __slots__ = ("embedding_dim", "num_bins", "keep_prob", "temperature", "output_3d_tensor", "output_tensor_list")
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    NUM_BINS_FIELD_NUMBER: _ClassVar[int]
    KEEP_PROB_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_3D_TENSOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TENSOR_LIST_FIELD_NUMBER: _ClassVar[int]
    embedding_dim: int
    num_bins: int
    keep_prob: float
    temperature: float
    output_3d_tensor: bool
    output_tensor_list: bool
    def __init__(self, embedding_dim: _Optional[int] = ..., num_bins: _Optional[int] = ..., keep_prob: _Optional[float] = ..., temperature: _Optional[float] = ..., output_3d_tensor: _Optional[bool] = ..., output_tensor_list: _Optional[bool] = ...) -> None: ...

class NaryDisEmbedding(_message.Message):
    __slots__ = ("embedding_dim", "carries", "multiplier", "intra_ary_pooling", "inter_ary_pooling", "output_3d_tensor", "output_tensor_list", "num_replicas")
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    CARRIES_FIELD_NUMBER: _ClassVar[int]
    MULTIPLIER_FIELD_NUMBER: _ClassVar[int]
    INTRA_ARY_POOLING_FIELD_NUMBER: _ClassVar[int]
    INTER_ARY_POOLING_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_3D_TENSOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TENSOR_LIST_FIELD_NUMBER: _ClassVar[int]
    NUM_REPLICAS_FIELD_NUMBER: _ClassVar[int]
    embedding_dim: int
    carries: _containers.RepeatedScalarFieldContainer[int]
    multiplier: float
    intra_ary_pooling: str
    inter_ary_pooling: str
    output_3d_tensor: bool
    output_tensor_list: bool
    num_replicas: int
    def __init__(self, embedding_dim: _Optional[int] = ..., carries: _Optional[_Iterable[int]] = ..., multiplier: _Optional[float] = ..., intra_ary_pooling: _Optional[str] = ..., inter_ary_pooling: _Optional[str] = ..., output_3d_tensor: _Optional[bool] = ..., output_tensor_list: _Optional[bool] = ..., num_replicas: _Optional[int] = ...) -> None: ...

class FM(_message.Message):
    __slots__ = ("use_variant", "l2_regularization")
    USE_VARIANT_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    use_variant: bool
    l2_regularization: float
    def __init__(self, use_variant: _Optional[bool] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class MaskBlock(_message.Message):
    __slots__ = ("reduction_factor", "output_size", "aggregation_size", "input_layer_norm", "projection_dim")
    REDUCTION_FACTOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    AGGREGATION_SIZE_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_NORM_FIELD_NUMBER: _ClassVar[int]
    PROJECTION_DIM_FIELD_NUMBER: _ClassVar[int]
    reduction_factor: float
    output_size: int
    aggregation_size: int
    input_layer_norm: bool
    projection_dim: int
    def __init__(self, reduction_factor: _Optional[float] = ..., output_size: _Optional[int] = ..., aggregation_size: _Optional[int] = ..., input_layer_norm: _Optional[bool] = ..., projection_dim: _Optional[int] = ...) -> None: ...

class MaskNet(_message.Message):
    __slots__ = ("mask_blocks", "use_parallel", "mlp", "input_layer_norm")
    MASK_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    USE_PARALLEL_FIELD_NUMBER: _ClassVar[int]
    MLP_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_NORM_FIELD_NUMBER: _ClassVar[int]
    mask_blocks: _containers.RepeatedCompositeFieldContainer[MaskBlock]
    use_parallel: bool
    mlp: MLP
    input_layer_norm: bool
    def __init__(self, mask_blocks: _Optional[_Iterable[_Union[MaskBlock, _Mapping]]] = ..., use_parallel: _Optional[bool] = ..., mlp: _Optional[_Union[MLP, _Mapping]] = ..., input_layer_norm: _Optional[bool] = ...) -> None: ...

class SENet(_message.Message):
    __slots__ = ("reduction_ratio", "num_squeeze_group", "use_skip_connection", "use_output_layer_norm")
    REDUCTION_RATIO_FIELD_NUMBER: _ClassVar[int]
    NUM_SQUEEZE_GROUP_FIELD_NUMBER: _ClassVar[int]
    USE_SKIP_CONNECTION_FIELD_NUMBER: _ClassVar[int]
    USE_OUTPUT_LAYER_NORM_FIELD_NUMBER: _ClassVar[int]
    reduction_ratio: int
    num_squeeze_group: int
    use_skip_connection: bool
    use_output_layer_norm: bool
    def __init__(self, reduction_ratio: _Optional[int] = ..., num_squeeze_group: _Optional[int] = ..., use_skip_connection: _Optional[bool] = ..., use_output_layer_norm: _Optional[bool] = ...) -> None: ...

class Bilinear(_message.Message):
    __slots__ = ("type", "use_plus", "num_output_units")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    USE_PLUS_FIELD_NUMBER: _ClassVar[int]
    NUM_OUTPUT_UNITS_FIELD_NUMBER: _ClassVar[int]
    type: str
    use_plus: bool
    num_output_units: int
    def __init__(self, type: _Optional[str] = ..., use_plus: _Optional[bool] = ..., num_output_units: _Optional[int] = ...) -> None: ...

class FiBiNet(_message.Message):
    __slots__ = ("bilinear", "senet", "mlp")
    BILINEAR_FIELD_NUMBER: _ClassVar[int]
    SENET_FIELD_NUMBER: _ClassVar[int]
    MLP_FIELD_NUMBER: _ClassVar[int]
    bilinear: Bilinear
    senet: SENet
    mlp: MLP
    def __init__(self, bilinear: _Optional[_Union[Bilinear, _Mapping]] = ..., senet: _Optional[_Union[SENet, _Mapping]] = ..., mlp: _Optional[_Union[MLP, _Mapping]] = ...) -> None: ...

class DINEncoder(_message.Message):
    __slots__ = ("attention_dnn", "need_target_feature", "attention_normalizer")
    ATTENTION_DNN_FIELD_NUMBER: _ClassVar[int]
    NEED_TARGET_FEATURE_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_NORMALIZER_FIELD_NUMBER: _ClassVar[int]
    attention_dnn: MLP
    need_target_feature: bool
    attention_normalizer: str
    def __init__(self, attention_dnn: _Optional[_Union[MLP, _Mapping]] = ..., need_target_feature: _Optional[bool] = ..., attention_normalizer: _Optional[str] = ...) -> None: ...

class BSTEncoder(_message.Message):
    __slots__ = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "max_position_embeddings", "use_position_embeddings", "initializer_range", "output_all_token_embeddings", "target_item_position", "reserve_target_position")
    HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_HIDDEN_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NUM_ATTENTION_HEADS_FIELD_NUMBER: _ClassVar[int]
    INTERMEDIATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_ACT_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_PROBS_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    MAX_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    USE_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    INITIALIZER_RANGE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_ALL_TOKEN_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    TARGET_ITEM_POSITION_FIELD_NUMBER: _ClassVar[int]
    RESERVE_TARGET_POSITION_FIELD_NUMBER: _ClassVar[int]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    hidden_act: str
    hidden_dropout_prob: float
    attention_probs_dropout_prob: float
    max_position_embeddings: int
    use_position_embeddings: bool
    initializer_range: float
    output_all_token_embeddings: bool
    target_item_position: str
    reserve_target_position: bool
    def __init__(self, hidden_size: _Optional[int] = ..., num_hidden_layers: _Optional[int] = ..., num_attention_heads: _Optional[int] = ..., intermediate_size: _Optional[int] = ..., hidden_act: _Optional[str] = ..., hidden_dropout_prob: _Optional[float] = ..., attention_probs_dropout_prob: _Optional[float] = ..., max_position_embeddings: _Optional[int] = ..., use_position_embeddings: _Optional[bool] = ..., initializer_range: _Optional[float] = ..., output_all_token_embeddings: _Optional[bool] = ..., target_item_position: _Optional[str] = ..., reserve_target_position: _Optional[bool] = ...) -> None: ...

class MMoELayer(_message.Message):
    __slots__ = ("num_task", "expert_mlp", "num_expert")
    NUM_TASK_FIELD_NUMBER: _ClassVar[int]
    EXPERT_MLP_FIELD_NUMBER: _ClassVar[int]
    NUM_EXPERT_FIELD_NUMBER: _ClassVar[int]
    num_task: int
    expert_mlp: MLP
    num_expert: int
    def __init__(self, num_task: _Optional[int] = ..., expert_mlp: _Optional[_Union[MLP, _Mapping]] = ..., num_expert: _Optional[int] = ...) -> None: ...

class SequenceAugment(_message.Message):
    __slots__ = ("mask_rate", "crop_rate", "reorder_rate")
    MASK_RATE_FIELD_NUMBER: _ClassVar[int]
    CROP_RATE_FIELD_NUMBER: _ClassVar[int]
    REORDER_RATE_FIELD_NUMBER: _ClassVar[int]
    mask_rate: float
    crop_rate: float
    reorder_rate: float
    def __init__(self, mask_rate: _Optional[float] = ..., crop_rate: _Optional[float] = ..., reorder_rate: _Optional[float] = ...) -> None: ...

class PPNet(_message.Message):
    __slots__ = ("mlp", "gate_params", "mode", "full_gate_input")
    MLP_FIELD_NUMBER: _ClassVar[int]
    GATE_PARAMS_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    FULL_GATE_INPUT_FIELD_NUMBER: _ClassVar[int]
    mlp: MLP
    gate_params: GateNN
    mode: str
    full_gate_input: bool
    def __init__(self, mlp: _Optional[_Union[MLP, _Mapping]] = ..., gate_params: _Optional[_Union[GateNN, _Mapping]] = ..., mode: _Optional[str] = ..., full_gate_input: _Optional[bool] = ...) -> None: ...

class TextCNN(_message.Message):
    __slots__ = ("filter_sizes", "num_filters", "pad_sequence_length", "activation", "mlp")
    FILTER_SIZES_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
    PAD_SEQUENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    MLP_FIELD_NUMBER: _ClassVar[int]
    filter_sizes: _containers.RepeatedScalarFieldContainer[int]
    num_filters: _containers.RepeatedScalarFieldContainer[int]
    pad_sequence_length: int
    activation: str
    mlp: MLP
    def __init__(self, filter_sizes: _Optional[_Iterable[int]] = ..., num_filters: _Optional[_Iterable[int]] = ..., pad_sequence_length: _Optional[int] = ..., activation: _Optional[str] = ..., mlp: _Optional[_Union[MLP, _Mapping]] = ...) -> None: ...

class HighWayTower(_message.Message):
    __slots__ = ("input", "emb_size", "activation", "dropout_rate", "init_gate_bias", "num_layers")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    EMB_SIZE_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    INIT_GATE_BIAS_FIELD_NUMBER: _ClassVar[int]
    NUM_LAYERS_FIELD_NUMBER: _ClassVar[int]
    input: str
    emb_size: int
    activation: str
    dropout_rate: float
    init_gate_bias: float
    num_layers: int
    def __init__(self, input: _Optional[str] = ..., emb_size: _Optional[int] = ..., activation: _Optional[str] = ..., dropout_rate: _Optional[float] = ..., init_gate_bias: _Optional[float] = ..., num_layers: _Optional[int] = ...) -> None: ...

class OverlapFeature(_message.Message):
    __slots__ = ("separator", "default_value", "methods", "normalize_fn", "boundaries", "embedding_dim", "print_first_n", "summarize")
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    METHODS_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FN_FIELD_NUMBER: _ClassVar[int]
    BOUNDARIES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    PRINT_FIRST_N_FIELD_NUMBER: _ClassVar[int]
    SUMMARIZE_FIELD_NUMBER: _ClassVar[int]
    separator: str
    default_value: str
    methods: _containers.RepeatedScalarFieldContainer[str]
    normalize_fn: str
    boundaries: _containers.RepeatedScalarFieldContainer[float]
    embedding_dim: int
    print_first_n: int
    summarize: int
    def __init__(self, separator: _Optional[str] = ..., default_value: _Optional[str] = ..., methods: _Optional[_Iterable[str]] = ..., normalize_fn: _Optional[str] = ..., boundaries: _Optional[_Iterable[float]] = ..., embedding_dim: _Optional[int] = ..., print_first_n: _Optional[int] = ..., summarize: _Optional[int] = ...) -> None: ...

class MappedDotProduct(_message.Message):
    __slots__ = ("separator", "default_value", "normalize_fn", "boundaries", "embedding_dim", "print_first_n", "summarize")
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FN_FIELD_NUMBER: _ClassVar[int]
    BOUNDARIES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    PRINT_FIRST_N_FIELD_NUMBER: _ClassVar[int]
    SUMMARIZE_FIELD_NUMBER: _ClassVar[int]
    separator: str
    default_value: float
    normalize_fn: str
    boundaries: _containers.RepeatedScalarFieldContainer[float]
    embedding_dim: int
    print_first_n: int
    summarize: int
    def __init__(self, separator: _Optional[str] = ..., default_value: _Optional[float] = ..., normalize_fn: _Optional[str] = ..., boundaries: _Optional[_Iterable[float]] = ..., embedding_dim: _Optional[int] = ..., print_first_n: _Optional[int] = ..., summarize: _Optional[int] = ...) -> None: ...

class Attention(_message.Message):
    __slots__ = ("use_scale", "scale_by_dim", "score_mode", "dropout", "seed", "return_attention_scores", "use_causal_mask")
    USE_SCALE_FIELD_NUMBER: _ClassVar[int]
    SCALE_BY_DIM_FIELD_NUMBER: _ClassVar[int]
    SCORE_MODE_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    RETURN_ATTENTION_SCORES_FIELD_NUMBER: _ClassVar[int]
    USE_CAUSAL_MASK_FIELD_NUMBER: _ClassVar[int]
    use_scale: bool
    scale_by_dim: bool
    score_mode: str
    dropout: float
    seed: int
    return_attention_scores: bool
    use_causal_mask: bool
    def __init__(self, use_scale: _Optional[bool] = ..., scale_by_dim: _Optional[bool] = ..., score_mode: _Optional[str] = ..., dropout: _Optional[float] = ..., seed: _Optional[int] = ..., return_attention_scores: _Optional[bool] = ..., use_causal_mask: _Optional[bool] = ...) -> None: ...

class MultiHeadAttention(_message.Message):
    __slots__ = ("num_heads", "key_dim", "value_dim", "dropout", "use_bias", "return_attention_scores", "use_causal_mask", "output_shape", "attention_axes", "kernel_initializer", "bias_initializer")
    NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
    KEY_DIM_FIELD_NUMBER: _ClassVar[int]
    VALUE_DIM_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_FIELD_NUMBER: _ClassVar[int]
    USE_BIAS_FIELD_NUMBER: _ClassVar[int]
    RETURN_ATTENTION_SCORES_FIELD_NUMBER: _ClassVar[int]
    USE_CAUSAL_MASK_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_AXES_FIELD_NUMBER: _ClassVar[int]
    KERNEL_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    BIAS_INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    num_heads: int
    key_dim: int
    value_dim: int
    dropout: float
    use_bias: bool
    return_attention_scores: bool
    use_causal_mask: bool
    output_shape: int
    attention_axes: _containers.RepeatedScalarFieldContainer[int]
    kernel_initializer: str
    bias_initializer: str
    def __init__(self, num_heads: _Optional[int] = ..., key_dim: _Optional[int] = ..., value_dim: _Optional[int] = ..., dropout: _Optional[float] = ..., use_bias: _Optional[bool] = ..., return_attention_scores: _Optional[bool] = ..., use_causal_mask: _Optional[bool] = ..., output_shape: _Optional[int] = ..., attention_axes: _Optional[_Iterable[int]] = ..., kernel_initializer: _Optional[str] = ..., bias_initializer: _Optional[str] = ...) -> None: ...

class Transformer(_message.Message):
    __slots__ = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act", "hidden_dropout_prob", "vocab_size", "max_position_embeddings", "use_position_embeddings", "output_all_token_embeddings", "attention_probs_dropout_prob")
    HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_HIDDEN_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NUM_ATTENTION_HEADS_FIELD_NUMBER: _ClassVar[int]
    INTERMEDIATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_ACT_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    MAX_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    USE_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_ALL_TOKEN_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_PROBS_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    hidden_act: str
    hidden_dropout_prob: float
    vocab_size: int
    max_position_embeddings: int
    use_position_embeddings: bool
    output_all_token_embeddings: bool
    attention_probs_dropout_prob: float
    def __init__(self, hidden_size: _Optional[int] = ..., num_hidden_layers: _Optional[int] = ..., num_attention_heads: _Optional[int] = ..., intermediate_size: _Optional[int] = ..., hidden_act: _Optional[str] = ..., hidden_dropout_prob: _Optional[float] = ..., vocab_size: _Optional[int] = ..., max_position_embeddings: _Optional[int] = ..., use_position_embeddings: _Optional[bool] = ..., output_all_token_embeddings: _Optional[bool] = ..., attention_probs_dropout_prob: _Optional[float] = ...) -> None: ...

class TextEncoder(_message.Message):
    __slots__ = ("transformer", "separator", "vocab_file", "default_token_id")
    TRANSFORMER_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    VOCAB_FILE_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    transformer: Transformer
    separator: str
    vocab_file: str
    default_token_id: int
    def __init__(self, transformer: _Optional[_Union[Transformer, _Mapping]] = ..., separator: _Optional[str] = ..., vocab_file: _Optional[str] = ..., default_token_id: _Optional[int] = ...) -> None: ...

class WeightedGate(_message.Message):
    __slots__ = ("weight_index", "mlp")
    WEIGHT_INDEX_FIELD_NUMBER: _ClassVar[int]
    MLP_FIELD_NUMBER: _ClassVar[int]
    weight_index: int
    mlp: MLP
    def __init__(self, weight_index: _Optional[int] = ..., mlp: _Optional[_Union[MLP, _Mapping]] = ...) -> None: ...

class AITMTower(_message.Message):
    __slots__ = ("project_dim", "transfer_mlp", "stop_gradient")
    PROJECT_DIM_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_MLP_FIELD_NUMBER: _ClassVar[int]
    STOP_GRADIENT_FIELD_NUMBER: _ClassVar[int]
    project_dim: int
    transfer_mlp: MLP
    stop_gradient: bool
    def __init__(self, project_dim: _Optional[int] = ..., transfer_mlp: _Optional[_Union[MLP, _Mapping]] = ..., stop_gradient: _Optional[bool] = ...) -> None: ...

class CIN(_message.Message):
    __slots__ = ("hidden_feature_sizes",)
    HIDDEN_FEATURE_SIZES_FIELD_NUMBER: _ClassVar[int]
    hidden_feature_sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, hidden_feature_sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class GateNN(_message.Message):
    __slots__ = ("output_dim", "hidden_dim", "activation", "use_bn", "dropout_rate")
    OUTPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_DIM_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    USE_BN_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    output_dim: int
    hidden_dim: int
    activation: str
    use_bn: bool
    dropout_rate: float
    def __init__(self, output_dim: _Optional[int] = ..., hidden_dim: _Optional[int] = ..., activation: _Optional[str] = ..., use_bn: _Optional[bool] = ..., dropout_rate: _Optional[float] = ...) -> None: ...
