"""Some of a model's readers, run alone on only the columns that they need."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import nn

from shardrec.embedding.spec import Output
from shardrec.embedding.tables import Tables
from shardrec.features import Batch, Feature, FeaturePlan


def sources_of(readers: Iterable[nn.Module]) -> list[int | Feature]:
    """The numbers of the outputs that some readers take, and the features that they take raw.

    A module that reads a lookup names them in its `output`, or in its `sources`.
    """
    return [
        source
        for reader in readers
        for module in reader.modules()
        for source in (*vars(module).get("sources", ()), vars(module).get("output"))
        if isinstance(source, int | Feature)
    ]


class Part:
    """Made by `Model.part`. It shares the model's weights, so it follows training.

    `plan` transforms tables that have only `columns`. Its batches number their entries as the
    model's do, and so `read` also takes a batch of the whole model.
    """

    def __init__(self, readers: Sequence[nn.Module], plan: FeaturePlan, tables: Tables) -> None:
        self.readers, self._tables = list(readers), tables
        sources = sources_of(readers)
        self._selection = tables.select({s for s in sources if isinstance(s, int)})
        self.outputs: Sequence[Output] = self._selection.outputs
        """The model's, with an empty one in place of each that these readers do not take."""
        self.plan = plan.restricted(
            {column.entries for output in self.outputs for column in output.columns},
            {numbers.key for output in self.outputs for numbers in output.numbers},
            {name for s in sources if isinstance(s, Feature) for name in s.input_names},
        )
        self.columns = self.plan.columns(labelled=False)

    def read(self, batch: Batch) -> list[Any]:
        """What each reader gives. No other feature is looked up."""
        lookup = self._tables.lookup(batch, self._selection)
        return [read(lookup) for read in self.readers]
