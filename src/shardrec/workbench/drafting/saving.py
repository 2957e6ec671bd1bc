"""Writing a drafted config, and never over a user's file unasked."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shardrec.config import parse_config, to_json
from shardrec.errors import DataError, InputError
from shardrec.whole_files import replace_text
from shardrec.workbench.drafting.columns import Column
from shardrec.workbench.drafting.labels import Label
from shardrec.workbench.drafting.text import Settings, config_text, quoted


@dataclass(frozen=True)
class Draft:
    configs: dict[str, str]
    """Each file that was written, with its `model_dir`."""
    labels: Sequence[Label]
    columns: Sequence[Column]
    held_out: str | None

    def summary(self) -> list[str]:
        kinds: dict[str, list[str]] = {}
        for column in self.columns:
            kinds.setdefault("left out" if column.left_out else column.kind, []).append(column.name)
        lines = [f"label {quoted(label.name)}: {label.meaning}" for label in self.labels]
        for kind, names in kinds.items():
            more = f" and {len(names) - 6} more" * (len(names) > 6)
            lines.append(f"{kind}: {', '.join(map(quoted, names[:6]))}{more}")
        return [*lines, self.held_out] if self.held_out else lines


def check_free(files: Sequence[Path], inputs: Sequence[str | None], overwrite: bool) -> None:
    for file in files:
        if file.is_dir() or file.resolve() in {Path(path).resolve() for path in inputs if path}:
            raise InputError(f"{file}: this is an input or a folder. Give --output a new name.")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: exists already. Pass --overwrite, or give another --output.")


def write_config(settings: Settings, file: Path) -> dict[str, str]:
    """Gives its entry in `Draft.configs`."""
    text = config_text(settings)
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_text(file, to_json(parse_config(text)) if file.suffix == ".json" else text)
    return {str(file): settings["model_dir"]}


@contextmanager
def as_flags() -> Iterator[None]:
    """The readers' errors name config fields, which are flags here."""
    try:
        yield
    except DataError as error:
        raise DataError(
            re.sub(r"data_config\.(separator|encoding):?", r"--\1", str(error))
        ) from None
