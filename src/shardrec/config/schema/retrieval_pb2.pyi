from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RetrievalConfig(_message.Message):
    __slots__ = ("user_field", "item_field", "time_field", "weight_field", "holdout", "holdout_share", "holdout_from", "k", "include_seen")
    class Holdout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NONE: _ClassVar[RetrievalConfig.Holdout]
        LAST: _ClassVar[RetrievalConfig.Holdout]
        BY_TIME: _ClassVar[RetrievalConfig.Holdout]
    NONE: RetrievalConfig.Holdout
    LAST: RetrievalConfig.Holdout
    BY_TIME: RetrievalConfig.Holdout
    USER_FIELD_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_SHARE_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_FROM_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    user_field: str
    item_field: str
    time_field: str
    weight_field: str
    holdout: RetrievalConfig.Holdout
    holdout_share: float
    holdout_from: str
    k: _containers.RepeatedScalarFieldContainer[int]
    include_seen: bool
    def __init__(self, user_field: _Optional[str] = ..., item_field: _Optional[str] = ..., time_field: _Optional[str] = ..., weight_field: _Optional[str] = ..., holdout: _Optional[_Union[RetrievalConfig.Holdout, str]] = ..., holdout_share: _Optional[float] = ..., holdout_from: _Optional[str] = ..., k: _Optional[_Iterable[int]] = ..., include_seen: _Optional[bool] = ...) -> None: ...

class WALS(_message.Message):
    __slots__ = ("embedding_dim", "unobserved_weight", "regularization", "regularization_exponent", "confidence", "confidence_scale", "solver", "conjugate_gradient_steps", "initial_norm", "recency_boost", "recency_half_life")
    class Solver(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CONJUGATE_GRADIENT: _ClassVar[WALS.Solver]
        CHOLESKY: _ClassVar[WALS.Solver]
    CONJUGATE_GRADIENT: WALS.Solver
    CHOLESKY: WALS.Solver
    class Confidence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        LINEAR: _ClassVar[WALS.Confidence]
        LOG: _ClassVar[WALS.Confidence]
    LINEAR: WALS.Confidence
    LOG: WALS.Confidence
    EMBEDDING_DIM_FIELD_NUMBER: _ClassVar[int]
    UNOBSERVED_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    REGULARIZATION_EXPONENT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_SCALE_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    CONJUGATE_GRADIENT_STEPS_FIELD_NUMBER: _ClassVar[int]
    INITIAL_NORM_FIELD_NUMBER: _ClassVar[int]
    RECENCY_BOOST_FIELD_NUMBER: _ClassVar[int]
    RECENCY_HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    embedding_dim: int
    unobserved_weight: float
    regularization: float
    regularization_exponent: float
    confidence: WALS.Confidence
    confidence_scale: float
    solver: WALS.Solver
    conjugate_gradient_steps: int
    initial_norm: float
    recency_boost: float
    recency_half_life: float
    def __init__(self, embedding_dim: _Optional[int] = ..., unobserved_weight: _Optional[float] = ..., regularization: _Optional[float] = ..., regularization_exponent: _Optional[float] = ..., confidence: _Optional[_Union[WALS.Confidence, str]] = ..., confidence_scale: _Optional[float] = ..., solver: _Optional[_Union[WALS.Solver, str]] = ..., conjugate_gradient_steps: _Optional[int] = ..., initial_norm: _Optional[float] = ..., recency_boost: _Optional[float] = ..., recency_half_life: _Optional[float] = ...) -> None: ...
