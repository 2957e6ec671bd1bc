"""A group that is joined only if the network needs it so. `Group` is its plain twin."""

from collections.abc import Sequence

from torch import Tensor

from shardrec.embedding.deferred import Deferred
from shardrec.layers.group import Group
from shardrec.layers.projection import project


class DeferredGroup(Group):
    def __init__(
        self, output: Deferred, widths: Sequence[int], listing: Sequence[int] | None
    ) -> None:
        self._output, self.widths, self.listing = output, widths, listing

    @property
    def joined(self) -> Tensor:  # type: ignore[override]
        return self._output.whole

    def __matmul__(self, kernel: Tensor) -> Tensor:
        return project(self._output, kernel)

    def total(self, width: int) -> Tensor:
        if self.widths[0] % width or not (sums := self._output.sums):
            return super().total(width)
        return sums[0].unflatten(1, (-1, width)).sum(1)

    def pairs(self) -> Tensor:
        return sums[1] if (sums := self._output.sums) else super().pairs()
