"""Scores an item by the paths that lead to it through a user's history (Li et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.config.checked import dismiss
from shardrec.heads.matching import Scale
from shardrec.heads.paths import Paths
from shardrec.layers.dense import MLP
from shardrec.layers.group import Group, Steps
from shardrec.layers.naming import named
from shardrec.layers.towers import Branch, Encoder
from shardrec.models.context import Context, Network
from shardrec.models.matching.towers import is_cosine, read_histories
from shardrec.models.objectives.matching import paths_head

Sequences = tuple[list[Steps], Group | None]
# Far past a probability of 1, yet two such factors cannot overflow.
_LARGEST_EXPONENT = 40.0


class Triggers(nn.Module):
    def __init__(self, user: MLP, steps: MLP, score: MLP) -> None:
        super().__init__()
        self.user, self.steps, self.score = user, steps, score

    def forward(self, user: Group, visits: Tensor, visited: Tensor) -> Tensor:
        steps = self.steps(torch.cat([visits, visited], 2))
        return self.score(steps + self.user(user).unsqueeze(1))


class Similarities(nn.Module):
    def __init__(self, item: MLP, steps: MLP, score: MLP) -> None:
        super().__init__()
        self.item, self.steps, self.score = item, steps, score

    def forward(self, item: Group, visited: Tensor, links: Tensor) -> Tensor:
        steps = self.steps(visited)
        target = self.item(item).unsqueeze(1).expand_as(steps)
        cross = steps * target
        return self.score(torch.cat([cross, cross, links, target], 2))  # Twice, as in EasyRec.


class Direct(nn.Module):
    def __init__(self, user: Encoder, item: Encoder, scale: Scale) -> None:
        super().__init__()
        self.user, self.item, self.scale = user, item, scale

    def forward(self, user: Group, item: Group) -> Tensor:
        return self.scale((self.user(user).vectors * self.item(item).vectors).sum(1, keepdim=True))


class PDN(nn.Module):
    """The rate is the sum over steps of trigger * similarity, plus a direct term and a bias."""

    def __init__(
        self,
        triggers: Triggers,
        similarities: Similarities,
        direct: Direct | None,
        bias: MLP | None,
    ) -> None:
        super().__init__()
        self.triggers, self.similarities = triggers, similarities
        self.direct, self.bias = direct, bias

    def forward(
        self, user: Group, item: Group, u2i: Sequences, i: Sequences, i2i: Sequences, *bias: Group
    ) -> Paths:
        first = u2i[0][0]
        visits, visited, links = (_joined(own, first.values.shape[1]) for own, _ in (u2i, i, i2i))
        triggers = _positive(self.triggers(user, visits, visited))
        similarities = _positive(self.similarities(item, visited, links))
        rates = (triggers * similarities * first.mask().unsqueeze(2)).sum(1)
        if self.direct is not None:
            rates = rates + functional.softplus(self.direct(user, item))
        if self.bias is not None:
            rates = rates + functional.softplus(self.bias(bias[0].joined))
        return Paths(rates, triggers, similarities, first.lengths)


def _joined(sequences: Sequence[Steps], steps: int) -> Tensor:
    return torch.cat([sequence.resized(steps).values for sequence in sequences], 2)


def _positive(scores: Tensor) -> Tensor:
    return scores.float().clamp(max=_LARGEST_EXPONENT).exp()


def _alike(context: Context, in_widths: dict[str, int], bare_last: bool = False) -> list[MLP]:
    """Two DNNs whose results are combined number by number."""
    settings = context.settings
    dnns = [context.dnn(settings.require(n), width, n, bare_last) for n, width in in_widths.items()]
    if dnns[0].width != dnns[1].width:
        found = " and ".join(f"{n} in {dnn.width}" for n, dnn in zip(in_widths, dnns, strict=True))
        raise settings.error(f"These hidden_units must end in one number, but end: {found}.")
    return dnns


def _scorer(context: Context, name: str, in_width: int) -> MLP:
    config = context.settings.require(name)
    if (dnn := context.dnn(config, in_width, name, bare_last=True)).width != 1:
        raise config.error("It gives one score, so end it with 1.", "hidden_units")
    return dnn


def _direct(context: Context, user_width: int, item_width: int) -> Direct | None:
    settings, widths = (
        context.settings,
        {"direct_user_dnn": user_width, "direct_item_dnn": item_width},
    )
    if not all(settings.has(name) for name in widths):
        reason = "It takes both direct_user_dnn and direct_item_dnn to make a direct term."
        dismiss(settings, reason, *widths, "simi_func", "scale_simi")
        return None
    unit, dnns = is_cosine(settings), _alike(context, widths, bare_last=True)
    user, item = (Encoder([Branch()], dnn, unit) for dnn in dnns)
    return Direct(user, item, named(Scale(1.0, settings.scale_simi), "direct_net"))


def build(context: Context) -> Network:
    settings, groups = context.settings, context.groups
    settings.dismiss("PDN scores each row's own item.", "item_id")
    user, item = groups.read("user"), groups.read("item")
    biases = [groups.read("bias")] if "bias" in groups or settings.has("bias_dnn") else []
    histories = [read_histories(context, name) for name in ("u2i_seq", "i_seq", "i2i_seq")]
    visits, visited, links = (sum(reader.widths) for reader in histories)

    user_dnn, u2i_dnn = _alike(context, {"user_dnn": user.width, "u2i_dnn": visits + visited})
    triggers = Triggers(user_dnn, u2i_dnn, _scorer(context, "trigger_dnn", user_dnn.width))
    item_dnn, i2i_dnn = _alike(context, {"item_dnn": item.width, "i2i_dnn": visited})
    sim_dnn = _scorer(context, "sim_dnn", 3 * item_dnn.width + links)
    direct = _direct(context, user.width, item.width)
    bias = _scorer(context, "bias_dnn", biases[0].width) if settings.has("bias_dnn") else None
    body = PDN(triggers, Similarities(item_dnn, i2i_dnn, sim_dnn), direct, bias)
    return Network([user, item, *histories, *biases], body, paths_head(context.root))
