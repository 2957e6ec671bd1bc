"""A tower for each task, straight on the shared features."""

from shardrec.models.context import Context, Network
from shardrec.models.multi_task.bottom import build_bottom
from shardrec.models.multi_task.towers import NUMBERED, build_towers
from shardrec.models.objectives import multi_task_head


def build(context: Context) -> Network:
    tasks = context.settings.task_towers
    head, bottom = multi_task_head(context.root, tasks), build_bottom(context)
    return bottom.network([build_towers(context, tasks, head, bottom.width, NUMBERED)], head)
