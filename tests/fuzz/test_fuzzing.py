"""The first cases of each target, and the campaign's own power to find faults."""

import pytest
from fuzz import planted
from fuzz.campaign import TARGETS, case_of, fuzz, target_of

from shardrec.errors import InputError

CASES = {"checkpoints": 40, "updates": 30, "edits": 1000, "lambdas": 1000}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_each_case_is_accepted_or_refused(name, tmp_path, monkeypatch):
    """With fences, but without bounds checks, for which every kernel would be compiled again."""
    target, refused, count = target_of(name, tmp_path, monkeypatch), 0, CASES.get(name, 150)
    for number in range(count):
        try:
            target.check(case_of(target, 0, number))
        except InputError:
            refused += 1
    assert 0 < refused < count


def test_a_campaign_outlives_each_kind_of_fault_and_saves_its_input(tmp_path):
    report = fuzz("fuzz.planted", 0, range(len(planted.CASES)), 600, tmp_path)
    assert (report.tally.accepted, report.tally.refused) == (1, 1)
    found = {cause.split()[0]: count for cause, count in report.findings.items()}
    assert found == {"IndexError": 2, "crash": 1, "hang": 1}
    inputs = [file.read_text().splitlines()[-1] for file in report.saved.values()]
    assert inputs == ["'overrun'", "'overread'", "'hang'"]
