import re
from pathlib import Path

from oracle.config_reference import PAGE, SECTIONS, current_page

from shardrec.config import schema


def test_the_page_is_current():
    way_out = "Run python tests/oracle/config_reference.py"
    assert PAGE.read_text(encoding="utf-8") == current_page(), way_out


def test_every_field_of_the_schema_has_one_row():
    files = list(Path(schema.__file__).parent.glob("*.proto"))
    assert {file.stem for file in files} == set(SECTIONS)
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    declared = re.findall(r"^ +(?:optional |repeated )?[\w.]+ (\w+) = \d+", source, re.MULTILINE)
    listed = re.findall(r"^\| `(\w+)`(?: ★)? \| .* \| .* \| .* \|$", current_page(), re.MULTILINE)
    assert sorted(listed) == sorted(declared)
