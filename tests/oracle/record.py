"""Record what the real EasyRec computes, as cases for tests/models/test_parity.py.

Each FOLDER holds a small pipeline.config that reads "rows.csv", which is made up if it is absent.
This writes variables.npz and expected.json beside it. Starting EasyRec is slow, so name all the
folders at once.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from shardrec import load_config
from shardrec.config.ledger import Ledger
from shardrec.errors import ShardrecError
from shardrec.sources import Layout
from shardrec.workbench.checking.made_up_rows import made_up_rows, write_csv

RUNNER = Path(__file__).with_name("run_easyrec.py").resolve()
# Code from a current protoc starts with a version check that protobuf 3.20 does not have.
VERSION_CHECK = re.compile(
    r"^from google.protobuf import runtime_version.*?$|^_runtime_version\.Validate.*?^\)$",
    re.MULTILINE | re.DOTALL,
)


def make_up_rows(folder):
    with contextlib.chdir(folder):
        if not Path("rows.csv").exists():
            config = load_config("pipeline.config")
            layout = Layout.from_config(Ledger(config).root.data_config)
            write_csv(made_up_rows(config), layout, Path("rows.csv"))


def prepare_source(source, into):
    """Copy a checkout's Python files, without its compiled ops, and generate its protos there."""
    ignored = shutil.ignore_patterns("*.so*", "__pycache__", "2.12")
    shutil.copytree(source / "easy_rec", into / "easy_rec", ignore=ignored)
    protos = [str(path.relative_to(into)) for path in into.glob("easy_rec/python/protos/*.proto")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", *protos]
    subprocess.run(protoc, cwd=into, check=True)
    for path in into.glob("easy_rec/python/protos/*_pb2.py"):
        path.write_text(VERSION_CHECK.sub("", path.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="an interpreter that has EasyRec")
    parser.add_argument(
        "--source", type=Path, help="a checkout of alibaba/EasyRec, to run in place of that one"
    )
    parser.add_argument(
        "--keep_variables", action="store_true", help="use the variables.npz that is there"
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    ready = []
    for folder in options.folders:
        try:
            make_up_rows(folder)
            ready.append(folder.resolve())
        except (ShardrecError, OSError) as error:
            print(f"FAILED {folder}: {error}")
    with tempfile.TemporaryDirectory() as scratch:
        command = [options.python, "-Wignore", RUNNER, *ready]
        command += ["--keep_variables"] * options.keep_variables
        if options.source:
            prepare_source(options.source, Path(scratch))
            command += ["--source", scratch]
        failed = subprocess.run(command, env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}).returncode
    return int(bool(failed) or len(ready) < len(options.folders))


if __name__ == "__main__":
    sys.exit(main())
