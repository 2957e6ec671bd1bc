"""A dry run of each of EasyRec's sample configs passes, or is refused for what the config needs."""

import re
import socket

import pytest
from support import SHARED, needs_shared

from shardrec import load_config
from shardrec.workbench.checking.check import check

FOLDER = SHARED / "easyrec" / "configs"
CONFIGS = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.config"))
# Each field that this version refuses: how a config's text shows it, and a part of the reason.
LACKING = {
    "user_define_fn_path": (r"user_define_fn_path", "Python code"),
}

pytestmark = needs_shared


def is_fm_of_unequal_widths(config):
    """EasyRec cannot build that either."""
    widths = {feature.embedding_dim for feature in config.feature_config.features}
    return config.model_config.model_class == "FM" and len(widths) > 1


def test_all_the_samples_are_there():
    assert len(CONFIGS) == 224


@pytest.mark.parametrize("path", CONFIGS)
def test_a_dry_run_passes_or_gives_its_reasons(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a socket"))
    text = re.sub(r"(?m)^\s*#.*", "", (FOLDER / path).read_text(encoding="utf-8"))
    needs = {field for field, (pattern, _) in LACKING.items() if re.search(pattern, text)}
    report = check(path, dry_run=True, threads=1)
    refused = {
        finding.path.rpartition(".")[2]: finding.text
        for finding in report.findings
        if finding.kind == "unsupported"
    }
    assert set(refused) == needs
    assert all(LACKING[field][1] in reason for field, reason in refused.items())
    if needs:
        assert not report.ok and report.dry_run is None
    elif is_fm_of_unequal_widths(load_config(path)):
        assert "they need one embedding_dim" in report.faults[0]
    else:
        assert report.faults == []
        assert report.dry_run.steps == 3 and report.dry_run.outputs
