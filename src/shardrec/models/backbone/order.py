"""The order in which EasyRec runs blocks, on which the names of tables and layers depend."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from shardrec.config.ledger import View

INPUT_KINDS = ("input_layer", "raw_input", "embedding_layer")


class Order:
    """Edges run from a block, a group or a package to whatever takes it as an input."""

    def __init__(self, blocks: Mapping[str, View], groups: Collection[str]) -> None:
        self._users: dict[str, dict[str, None]] = {name: {} for name in blocks}
        for name, block in blocks.items():
            for entry in [] if block.which("layer") in INPUT_KINDS else block.raw.inputs:
                if entry.package_name:
                    self.add_edge(entry.package_name, name)
                    if entry.package_input:
                        self.add_edge(entry.package_input, entry.package_name)
                elif (source := entry.block_name or entry.feature_group_name) in blocks or (
                    entry.feature_group_name and source in groups
                ):
                    self.add_edge(source, name)

    def add_edge(self, source: str, user: str) -> None:
        self._users.setdefault(source, {})[user] = None
        self._users.setdefault(user, {})

    def leaves(self) -> list[str]:
        return [name for name, users in self._users.items() if not users]

    def names(self) -> Sequence[str]:
        """Depth first, from the last source to the first. Any that are in a cycle come last."""
        waiting = Counter(user for users in self._users.values() for user in users)
        ready, order = [name for name in self._users if not waiting[name]], []
        while ready:
            order.append(name := ready.pop())
            waiting.subtract(self._users[name].keys())
            ready += [user for user in self._users[name] if not waiting[user]]
        return list(dict.fromkeys([*order, *self._users]))
