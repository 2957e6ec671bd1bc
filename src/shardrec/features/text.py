"""Features that a backbone's text layers make of others, so that text stays out of the network."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa

from shardrec.features import cells
from shardrec.features.base import Columns, Feature, NumberFeature
from shardrec.features.batch import Bags


class TextFeature(Feature):
    """A feature whose value is text, for which no table or group of numbers has a use."""

    @abstractmethod
    def text(self, columns: Columns) -> pa.Array: ...

    def _refuse(self) -> NoReturn:
        raise self.config.error(
            "It passes text through, which only a backbone's raw_input block can take.\n"
            "Make it an IdFeature to embed it, or a RawFeature if the text is a number."
        )

    def ids(self, columns: Columns) -> Bags:
        self._refuse()

    buckets = is_embedded = property(_refuse)


class _Derived(Feature):
    """Computed from the text of some features."""

    def __init__(self, name: str, sources: Sequence[Feature]) -> None:
        self.name, self.config, self._sources = name, sources[0].config, sources
        self.input_names = [column for source in sources for column in source.input_names]

    def texts(self, columns: Columns) -> list[pa.Array]:
        return [
            source.text(columns)
            if isinstance(source, TextFeature)
            else cells.to_text(columns[source.input_names[0]])
            for source in self._sources
        ]


class DerivedText(_Derived, TextFeature):
    def __init__(self, source: Feature, function: Callable[[pa.Array], pa.Array]) -> None:
        super().__init__(source.name, [source])
        self._function = function

    def text(self, columns: Columns) -> pa.Array:
        return self._function(*self.texts(columns))


class DerivedNumbers(_Derived, NumberFeature):
    def __init__(
        self, name: str, sources: Sequence[Feature], function: Callable[..., np.ndarray]
    ) -> None:
        super().__init__(name, sources)
        self._function = function

    def values(self, columns: Columns) -> np.ndarray:
        return self._function(*self.texts(columns))


class DerivedIds(_Derived):
    def __init__(
        self, name: str, sources: Sequence[Feature], function: Callable[..., Bags]
    ) -> None:
        super().__init__(name, sources)
        self._function = function

    def ids(self, columns: Columns) -> Bags:
        return self._function(*self.texts(columns))
