"""Where test data lives."""

import json
import os
from pathlib import Path

import pytest

from shardrec.cli import main

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the reference material in ../shared"
)


def require(found, reason):
    if not found:
        (pytest.fail if os.environ.get("SHARDREC_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)
    return found


def status_of(arguments):
    """Run a command line in this process, and give its exit status."""
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def golden(name):
    """The cases of one file of results that were recorded from EasyRec."""
    lines = (DATA / "golden" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]
