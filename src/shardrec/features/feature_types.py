"""What builds a feature of each `feature_type`."""

from collections.abc import Callable, Mapping

from shardrec.config.ledger import View
from shardrec.features.base import Feature, Inputs
from shardrec.features.combo import ComboFeature
from shardrec.features.expr import ExprFeature
from shardrec.features.id import IdFeature
from shardrec.features.lookup import LookupFeature
from shardrec.features.packed import INPUT_TYPES, PackedIdFeature, PackedTagFeature
from shardrec.features.pass_through import pass_through_feature
from shardrec.features.raw import RawFeature
from shardrec.features.sequence import sequence_feature
from shardrec.features.tag import TagFeature
from shardrec.features.time import TimeFeature

Builder = Callable[[View, Inputs], Feature]

_BUILDERS: dict[str, Builder] = {
    "IdFeature": IdFeature,
    "RawFeature": RawFeature,
    "TagFeature": TagFeature,
    "ComboFeature": ComboFeature,
    "LookupFeature": LookupFeature,
    "SequenceFeature": sequence_feature,
    "ExprFeature": ExprFeature,
    "PassThroughFeature": pass_through_feature,
    "TimeFeature": TimeFeature,
}
_OF_PACKED: dict[str, Builder] = {"IdFeature": PackedIdFeature, "TagFeature": PackedTagFeature}


def builders_for(input_type: str) -> Mapping[str, Builder]:
    return _BUILDERS | _OF_PACKED if input_type in INPUT_TYPES else _BUILDERS
