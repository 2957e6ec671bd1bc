"""Several interests for each user, routed from a history by capsules (Li et al., 2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.config.checked import number, whole_number
from shardrec.config.ledger import View
from shardrec.heads.interests import InterestsHead
from shardrec.heads.matching import Match, Scale
from shardrec.layers.capsules import Capsules, Routing, live_mask
from shardrec.layers.dense import MLP
from shardrec.layers.group import Group, Steps
from shardrec.layers.naming import named
from shardrec.layers.normalization import BatchNorm
from shardrec.layers.sequence import masked_softmax, weighted_sum
from shardrec.layers.towers import Branch, Encoded, Encoder, unit_length
from shardrec.models.context import Context
from shardrec.models.dense import MAX_LAYER_WEIGHTS
from shardrec.models.matching.towers import (
    Tower,
    TwoTowers,
    common_width,
    is_cosine,
    read_histories,
    vector_dnn,
)
from shardrec.models.objectives.matching import match_objective
from shardrec.models.readers import SequencesReader

_HARD_ATTENTION_FROM = 100


class Behaviour(nn.Module):
    """The history's features as one sequence, as long as the first and weighted by its times."""

    def __init__(self, places: Sequence[int], time: int | None, averaged: bool, dnn: MLP) -> None:
        super().__init__()
        self.places, self.time, self.averaged, self.dnn = places, time, averaged, dnn

    def forward(self, sequences: Sequence[Steps]) -> Steps:
        first = sequences[0]
        aligned = [sequence.resized(first.values.shape[1]).values for sequence in sequences]
        parts = [aligned[place] for place in self.places]
        x = sum(parts[1:], parts[0]) / len(parts) if self.averaged else torch.cat(parts, 2)
        x = self.dnn(x)
        if self.time is not None:
            x = x * masked_softmax(aligned[self.time].squeeze(2), first.mask()).unsqueeze(2)
        return Steps(x, first.lengths)


class Interests(nn.Module):
    def __init__(
        self, behaviour: Behaviour, capsules: Capsules, profile: Branch, dnn: MLP, unit: bool
    ) -> None:
        super().__init__()
        self.behaviour, self.capsules, self.profile = behaviour, capsules, profile
        self.dnn, self.unit = dnn, unit

    def forward(self, history: tuple[list[Steps], Group | None], user: Group) -> Encoded:
        capsules, counts = self.capsules(self.behaviour(history[0]))
        most = capsules.shape[1]
        profile = self.profile(user).unsqueeze(1).expand(-1, most, -1)
        interests = self.dnn(torch.cat([capsules, profile], 2)).float()
        interests = unit_length(interests) if self.unit else interests
        return Encoded(interests * live_mask(counts, most).unsqueeze(2), capsules, counts)


class LabelAwareAttention(nn.Module):
    """Mixes a user's interests by how well each fits the row's own item."""

    def __init__(self, sharpness: float) -> None:
        super().__init__()
        self.sharpness = sharpness

    def forward(self, user: Encoded, item: Encoded) -> Match:
        assert user.counts is not None
        rows, most, _ = user.vectors.shape
        fits = (user.vectors * item.vectors[:rows].unsqueeze(1)).sum(2)
        shares: Tensor = masked_softmax(fits * self.sharpness, live_mask(user.counts, most))
        if self.sharpness >= _HARD_ATTENTION_FROM:
            shares = nn.functional.one_hot(shares.argmax(1), most)
        return Match(weighted_sum(shares, user.vectors), user, item)


def _behaviour(context: Context, history: SequencesReader) -> Behaviour:
    settings, names = context.settings, history.names
    mark = settings.time_id_fea
    times = [place for place, name in enumerate(names) if mark and mark in name]
    if mark and not times:
        settings.dismiss('No sequence of the group "hist" has it in its name.', "time_id_fea")
    places = [place for place in range(len(names)) if place not in times]
    if times and (history.widths[times[0]] != 1 or not places):
        cause = f'"{names[times[0]]}" weighs the steps of the other sequences of "hist".'
        raise settings.error(f"{cause} It needs some, and embedding_dim: 1.", "time_id_fea")
    widths, averaged = [history.widths[p] for p in places], settings.user_seq_combine == "SUM"
    if averaged and len(set(widths)) > 1:
        found = ", ".join(f"{history.widths[place]} for {names[place]}" for place in places)
        cause = f"SUM needs sequences of one embedding_dim. Found {found}."
        raise settings.error(f"{cause}\nMake them agree, or set CONCAT.", "user_seq_combine")
    width = widths[0] if averaged else sum(widths)
    dnn = context.dnn(settings.pre_capsule_dnn, width, "pre_capsule_dnn")
    return Behaviour(places, times[0] if times else None, averaged, dnn)


def _capsules(config: View, in_width: int) -> Capsules:
    routing = Routing(
        most=whole_number(config, "max_k", most=256),
        constant=config.const_caps_num,
        steps=whole_number(config, "max_seq_len", most=100_000),
        rounds=whole_number(config, "num_iters", most=1000),
        sharpness=number(config, "routing_logits_scale"),
        spread=number(config, "routing_logits_stddev", least=0),
        squash_power=number(config, "squash_pow"),
        squash_scale=number(config, "scale_ratio"),
    )
    width = whole_number(config, "high_dim", most=MAX_LAYER_WEIGHTS // in_width)
    return named(Capsules(in_width, width, routing), "capsule")


def build(context: Context) -> TwoTowers:
    settings, unit = context.settings, is_cosine(context.settings)
    history = read_histories(context, "hist")
    users, items = context.groups.read("user"), context.groups.read("item")

    behaviour = _behaviour(context, history)
    capsules = _capsules(settings.require("capsule_config"), behaviour.dnn.width)
    user_dnn = context.dnn(settings.user_dnn, users.width, "user_dnn")
    profile = Branch(named(BatchNorm(users.width), "user_fea_bn"), user_dnn)
    top = vector_dnn(context, settings.concat_dnn, capsules.width + user_dnn.width, "concat_dnn")
    user = Tower([history, users], Interests(behaviour, capsules, profile, top, unit), top.width)
    item_dnn = vector_dnn(context, settings.item_dnn, items.width, "item_dnn")
    item = Tower([items], Encoder([Branch()], item_dnn, unit), item_dnn.width)

    scale = Scale(1.0, settings.scale_simi)
    width = common_width(context, user.width, item.width)
    objective = match_objective(context.root, settings, scale, width)
    head = InterestsHead(*objective, number(settings, "max_interests_simi"))
    return TwoTowers(user, item, head, LabelAwareAttention(number(settings, "simi_pow")))
