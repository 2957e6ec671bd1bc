import pytest
from cluster.crew import crew_of
from services import clicks


@pytest.fixture(scope="module", params=[2, 3], ids="ranks{}".format)
def crew(request):
    with crew_of(request.param) as crew:
        yield crew


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """A number that leaves the last step of an epoch short, and some rank with no rows in it."""
    monkeypatch.chdir(tmp_path)
    numbered = [row | {"vector": f"{n / 256}|0.5"} for n, row in enumerate(clicks.ROWS[:291])]
    (tmp_path / "rows.tsv").write_text(clicks.text(numbered), encoding="utf-8")
    return numbered
