"""DummyInput: rows of defaults, from no file."""

from dataclasses import dataclass

import pyarrow as pa

from shardrec.sources.arrow_batches import ArrowBatches
from shardrec.sources.reader import Request
from shardrec.sources.source import Source


@dataclass(frozen=True)
class Defaults:
    """`batches` batches in which every cell is its field's default."""

    batch_size: int
    batches: int

    def open(self, request: Request) -> Source:
        fields, size, name = request.layout.fields.values(), self.batch_size, "DummyInput"
        batch = pa.record_batch({field.name: pa.repeat(field.filler, size) for field in fields})
        reader = ArrowBatches(
            name,
            request,
            batch.schema,
            lambda split: (0, (batch for _ in range(self.batches))),
            split_count=1,
            rows=size * self.batches,
        )
        return Source(name, request.layout, [reader])
