"""A ranking model over a user tower and an item tower. Its score is not a dot product."""

import torch
from torch import Tensor, nn

from shardrec.layers.dense import MLP
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class MultiTowerRecall(nn.Module):
    def __init__(self, user: MLP, item: MLP, top: nn.Module) -> None:
        super().__init__()
        self.user, self.item, self.top = user, item, top

    def forward(self, user: Group, item: Group) -> Tensor:
        """As in EasyRec, only a row's own item is scored, and no sampled one."""
        users = self.user(user)
        return self.top(torch.cat([users, self.item(item)[: users.shape[0]]], 1))


def build(context: Context) -> Network:
    settings = context.settings
    settings.dismiss("MultiTowerRecall scores each row's own item.", "ignore_in_batch_neg_sam")
    readers = {side: context.groups.read(side) for side in ("user", "item")}
    user, item = (
        context.dnn(settings.require(f"{side}_tower").dnn, reader.width, f"{side}_dnn")
        for side, reader in readers.items()
    )
    head = ranking_head(context.root)
    width = user.width + item.width
    top = context.top(settings.final_dnn, width, "final_dnn", head.width, penalty=False)
    return Network(list(readers.values()), MultiTowerRecall(user, item, top), head)
