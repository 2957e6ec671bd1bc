"""The package imports only what it declares, and says how to install what is optional."""

import ast
import re
import shlex
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support import ROOT

from shardrec.errors import InputError
from shardrec.extras import require_extra

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def names(requirements):
    return {re.match(r"[\w.-]+", it)[0].lower().replace("_", "-") for it in requirements}


def test_every_library_that_is_imported_is_declared():
    for_users = [it for name, own in EXTRAS.items() if name not in ("test", "dev") for it in own]
    declared, homes = names(PROJECT["dependencies"] + for_users), packages_distributions()
    used = []
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import():
                    used += [(alias.name, declared) for alias in node.names]
                case ast.ImportFrom(level=0):
                    used.append((node.module, declared))
                case ast.Call(ast.Name("require_extra"), [ast.Constant(name), ast.Constant(extra)]):
                    used.append((name, names(EXTRAS[extra])))
    own = {*sys.stdlib_module_names, "shardrec"}
    libraries = [(top, among) for name, among in used if (top := name.split(".")[0]) not in own]
    assert len(libraries) > 100
    assert {top for top, among in libraries if not names(homes.get(top, [top])) & among} == set()


def test_a_missing_extra_gives_a_line_that_asks_no_index_for_shardrec():
    with pytest.raises(InputError) as refusal:
        require_extra("shardrec_has_no_such_library", "tune")
    words = shlex.split(re.search(r"Run: (.*)", str(refusal.value))[1])
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert names(words[4:]) == names(EXTRAS["tune"])
