from oracle.compatibility_page import PAGE, current_page


def test_the_page_is_current():
    way_out = "Run python tests/oracle/compatibility_page.py"
    assert PAGE.read_text(encoding="utf-8") == current_page(), way_out
