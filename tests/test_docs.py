"""Every link between the project's pages leads to a file, and to a heading that it has."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[1]
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)(?:#([^)"\s]+))?[)"]')


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in LINK.findall(prose(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_its_links_lead_somewhere(page):
    assert not [file for file, _ in links(page) if not file.exists()]
    assert not [(file, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)]


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links(PROJECT / "README.md")} == {PROJECT / "README.md"}


def test_pages_that_the_source_names_exist():
    sources = [*PROJECT.glob("src/**/*.py"), *PROJECT.glob("benchmarks/*.py"), *PROJECT.glob("systemd/*")]
    named = {name for file in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and not [name for name in named if not (PROJECT / name).exists()]
