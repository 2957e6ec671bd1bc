"""What the prose points to is there: pages, headings, files, commands and flags."""

import re
import shlex
from urllib.parse import urlsplit

import pytest
from docs.not_run import check_command, subcommand
from docs.pages import PAGES, anchors, code_spans, links
from support import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_links_lead_somewhere(page):
    def is_dead(link):
        target = (page.parent / link.path).resolve() if link.path else page
        return not target.exists() or (link.fragment and link.fragment not in anchors(target))

    local = [link for link in map(urlsplit, set(links(page))) if not link.scheme]
    assert [link.geturl() for link in local if is_dead(link)] == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert set(pages) - {ROOT / urlsplit(link).path for link in links(readme)} == set()


@each_page
def test_the_files_that_are_named_exist(page):
    paths = r"(?:tests|benchmarks|examples|src|docs)/[\w./*-]*|\w+/[\w/]+\.(?:py|proto)"
    named = [span for span in code_spans(page) if re.fullmatch(paths, span)]
    folders = (ROOT, ROOT / "src" / "shardrec")
    assert [it for it in named if not any(any(folder.glob(it)) for folder in folders)] == []


@each_page
def test_the_commands_in_the_prose_have_those_flags(page):
    for span in code_spans(page):
        if re.match(r"(python|pytest|make|pip install) ", span):
            check_command([word for word in shlex.split(span) if not word.startswith("$")])
        elif re.match(r"shardrec [a-z]", span):
            command, words = subcommand(span.split()[1:])
            known = {"--help", *(flag for parameter in command.params for flag in parameter.opts)}
            flags = set(re.findall(r"--[\w.-]+", " ".join(words)))
            assert {flag for flag in flags - known if "." not in flag} == set(), span
