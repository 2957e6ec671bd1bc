"""Two towers that learn to do without preferences, for cold starts (Volkovs et al., 2017)."""

from torch import nn

from shardrec.config.checked import chance
from shardrec.layers.towers import Branch, Encoder
from shardrec.models.context import Context
from shardrec.models.matching.towers import SIDES, Tower, TwoTowers, common_width, vector_dnn
from shardrec.models.objectives.matching import cosine_head
from shardrec.models.readers import GroupReader


def _readers(context: Context, side: str) -> dict[str, GroupReader]:
    names, readers = (f"{side}_content", f"{side}_preference"), {}
    for name in names:
        if name in context.groups:
            readers[name] = context.groups.read(name)
        else:
            context.settings.dismiss(f'There is no group named "{name}".', name)
    if not readers:
        cause = f'DropoutNet needs a group named "{names[0]}", one named "{names[1]}", or both.'
        raise context.model.error(cause, "feature_groups")
    return readers


def _tower(context: Context, side: str, readers: dict[str, GroupReader]) -> Tower:
    settings, field, branches, width = context.settings, f"{side}_dropout_rate", [], 0
    rate = chance(settings, field)
    if f"{side}_preference" not in readers:
        settings.dismiss(f'There is no group named "{side}_preference" to drop.', field)
    for name, reader in readers.items():
        dnn = context.dnn(settings.require(name), reader.width, name)
        # To Dropout1d each row of a matrix is a channel, which it drops whole.
        dropout = [nn.Dropout1d(rate)] if rate and name.endswith("preference") else []
        branches.append(Branch(*dropout, dnn))
        width += dnn.width
    top = vector_dnn(context, settings.require(f"{side}_tower"), width, f"{side}_dnn")
    return Tower(list(readers.values()), Encoder(branches, top, unit=True), top.width)


def build(context: Context) -> TwoTowers:
    readers = {side: _readers(context, side) for side in SIDES}
    user, item = (_tower(context, side, own) for side, own in readers.items())
    common_width(context, user.width, item.width)
    return TwoTowers(user, item, cosine_head(context.root, context.settings))
