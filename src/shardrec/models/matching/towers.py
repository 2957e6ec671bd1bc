"""The shape that all two-tower models have, so that each tower can be run alone."""

from collections.abc import Sequence

from torch import nn

from shardrec.config.checked import number
from shardrec.config.ledger import View
from shardrec.embedding.tables import Lookup
from shardrec.heads.matching import Match, MatchHead, Scale
from shardrec.layers.dense import MLP
from shardrec.layers.towers import Encoded
from shardrec.models.context import Context, Network
from shardrec.models.objectives.matching import Objective, match_objective
from shardrec.models.readers import SequencesReader

SIDES = ("user", "item")


class Tower(nn.Module):
    """`encoder` is called with what each of the `readers` gives."""

    def __init__(self, readers: Sequence[nn.Module], encoder: nn.Module, width: int) -> None:
        super().__init__()
        self.readers, self.encoder, self.width = nn.ModuleList(readers), encoder, width

    def forward(self, lookup: Lookup) -> Encoded:
        return self.encoder(*(read(lookup) for read in self.readers))


class _Pairing(nn.Module):
    def forward(self, user: Encoded, item: Encoded) -> Match:
        return Match(user.vectors, user, item)


class TwoTowers(Network):
    """The towers meet only in `pairing`, and may be given different numbers of rows."""

    def __init__(
        self, user: Tower, item: Tower, head: MatchHead, pairing: nn.Module | None = None
    ) -> None:
        super().__init__([user, item], pairing or _Pairing(), head)
        self.towers = {"user": user, "item": item}


def vector_dnn(context: Context, config: View, in_width: int, name: str) -> MLP:
    """A DNN that ends in a plain linear layer, to which EasyRec gives no dropout either."""
    if config.require("hidden_units") == [0]:
        raise config.error("End it with the width of the vectors.", "hidden_units")
    dnn = context.dnn(config, in_width, name, bare_last=True)
    dnn.blocks[-1].dropout = 0.0  # type: ignore[assignment]
    return dnn


def common_width(context: Context, user: int, item: int) -> int:
    if user != item:
        raise context.settings.error(
            f"The user's vectors are {user} wide, and the item's {item}.\n"
            "They are multiplied, so end both towers' hidden_units with the same number."
        )
    return user


def is_cosine(settings: View) -> bool:
    if settings.simi_func == "EUCLID":
        settings.dismiss("As in EasyRec, EUCLID stands for INNER_PRODUCT.", "simi_func")
    return settings.simi_func == "COSINE"


def scaled_objective(context: Context, user_width: int, item_width: int) -> Objective:
    """For settings with `simi_func`, `temperature` and `scale_simi`."""
    settings, temperature = context.settings, 1.0
    if is_cosine(settings):
        temperature = number(settings, "temperature", above=0)
    else:
        settings.dismiss("As in EasyRec, it divides only a COSINE.", "temperature")
    scale = Scale(temperature, settings.scale_simi)
    width = common_width(context, user_width, item_width)
    return match_objective(context.root, settings, scale, width)


def read_histories(context: Context, name: str) -> SequencesReader:
    """A group of which a model takes only the sequences, step by step."""
    reader, config = context.groups.read_sequences(name), context.groups.config(name)
    if not reader.names:
        raise config.error("It holds a history. List a SequenceFeature.", "feature_names")
    if reader.plain is not None:
        unused = ", ".join(reader.plain.names)
        config.dismiss(f"As in EasyRec, only its sequences count: not {unused}.", "feature_names")
    return reader
