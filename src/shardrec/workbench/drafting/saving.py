"""Writing a drafted config, and never over a user's file unasked."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shardrec.config import parse_config, to_json
from shardrec.errors import DataError, InputError
from shardrec.workbench.drafting.text import Settings, config_text


def check_free(files: Sequence[Path], inputs: Sequence[str | None], overwrite: bool) -> None:
    for file in files:
        if file.is_dir() or file.resolve() in {Path(path).resolve() for path in inputs if path}:
            raise InputError(f"{file}: this is an input or a folder. Give --output a new name.")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: exists already. Pass --overwrite, or give another --output.")


def write_config(settings: Settings, file: Path) -> None:
    text = config_text(settings)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(to_json(parse_config(text)) if file.suffix == ".json" else text, "utf-8")


@contextmanager
def as_flags() -> Iterator[None]:
    """The readers' errors name config fields, which are flags here."""
    try:
        yield
    except DataError as error:
        raise DataError(
            re.sub(r"data_config\.(separator|encoding):?", r"--\1", str(error))
        ) from None
