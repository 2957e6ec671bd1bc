"""The cache of compiled kernels, in a copy of the package's own start-up with three small files."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

KERNEL = "import numba\n{}\n@numba.njit(cache=True)\ndef value():\n    return {}\n"
JOB = """
from shardrec.kernels import apart, outer
print(outer.value(), apart.value(), len(outer.value.stats.cache_hits), end=" ")
print(len(apart.value.stats.cache_hits))
"""


@pytest.fixture
def kernels(tmp_path):
    (folder := tmp_path / "shardrec" / "kernels").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for name in ("__init__.py", "compiled.py"):
        shutil.copy(ROOT / "src" / "shardrec" / "kernels" / name, folder)
    (folder / "inner.py").write_text("STEP = 1")
    (folder / "middle.py").write_text("from shardrec.kernels.inner import STEP")
    imports = "from shardrec.kernels import (\n    middle,\n)"
    (folder / "outer.py").write_text(KERNEL.format(imports, "middle.STEP"))
    (folder / "apart.py").write_text(KERNEL.format("", 7))
    return folder


def run(kernels, **variables):
    environment = {name: it for name, it in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command, root = [sys.executable, "-B", "-c", JOB], kernels.parent.parent
    done = subprocess.run(
        command, cwd=root, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_an_upgrade_compiles_again_just_the_kernels_that_it_reaches(kernels):
    assert run(kernels).stdout == "1 7 0 0\n"
    (kernels / "inner.py").write_text("STEP = 2")
    assert run(kernels).stdout == "2 7 0 1\n"


def test_kernels_run_with_nowhere_to_keep_them(kernels, tmp_path):
    (blocked := kernels / "__pycache__").touch()  # Not even root can make a folder there.
    (scratch := tmp_path / "tmp").mkdir()
    done = run(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), TMPDIR=str(scratch))
    assert done.stdout == "1 7 0 0\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1
    assert list(scratch.iterdir()) == []
