"""What a config's `retrieval` block asks for."""

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.sources import Layout
from shardrec.sources.cells import TYPES
from shardrec.sources.side_tables.joins import SideTable

MAX_K = 10_000


class Task:
    """Reads every field of the block. No file is opened."""

    def __init__(self, root: View, layout: Layout) -> None:
        if not root.has("retrieval"):
            raise root.error(
                'Name the columns: retrieval { user_field: "…" item_field: "…" }', "retrieval"
            )
        self.config = config = root.retrieval
        self.layout = layout
        self.user: str = self._field("user_field", "STRING", "INT32", "INT64")
        self.item: str = self._field("item_field", "STRING", "INT32", "INT64")
        self.time = self.weight = ""
        if config.has("time_field"):  # FLOAT would round seconds since 1970 to two minutes.
            self.time = self._field("time_field", "INT64", "INT32", "DOUBLE", "STRING")
        if config.has("weight_field"):
            self.weight = self._field("weight_field", "FLOAT", "DOUBLE", "INT32", "INT64")
        if self.user == self.item:
            raise config.error("It is the user_field too. Name the items' column.", "item_field")
        self.ks: list[int] = sorted(set(config.k)) or [10]
        if not 1 <= self.ks[0] <= self.ks[-1] <= MAX_K:
            raise config.error(f"Give numbers from 1 to {MAX_K}.", "k")
        self.include_seen: bool = config.include_seen
        self.holdout: str = config.holdout
        self.holdout_from, self.holdout_share = "", 0.0
        if self.holdout == "BY_TIME":
            self._read_cut()
        for name in ("holdout_from", "holdout_share"):
            if self.holdout != "BY_TIME" and config.has(name):
                raise config.error("It needs holdout: BY_TIME.", name)

    @property
    def item_table(self) -> SideTable | None:
        """If there is one, it lists the items that may be recommended."""
        return self.layout.joins.table_of(self.item)

    def _read_cut(self) -> None:
        config = self.config
        if not self.time:
            raise config.error("BY_TIME needs a time_field.", "holdout")
        if config.has("holdout_from") and config.has("holdout_share"):
            raise config.error("Set either holdout_from or holdout_share.")
        self.holdout_from, self.holdout_share = config.holdout_from, config.holdout_share
        if not 0 < self.holdout_share < 1:
            raise config.error("Give a number between 0 and 1.", "holdout_share")

    def _field(self, setting: str, *types: str) -> str:
        name, fields = self.config.require(setting), self.layout.fields
        if name not in fields:
            cause = f'"{name}" is not in data_config.input_fields. {suggest(name, fields)}'
            raise self.config.error(cause, setting)
        if fields[name].type not in [TYPES[kind] for kind in types]:
            cause = f'Declare "{name}" in data_config.input_fields as {" or ".join(types)}.'
            raise self.config.error(cause, setting)
        return name
