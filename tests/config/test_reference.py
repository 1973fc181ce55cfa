"""The example config and the docs' table are made from the code."""

import re
from pathlib import Path

import pytest

from mlagents_monitor.config import destinations, heartbeat_url, reference
from mlagents_monitor.config.reference import TABLES

PROJECT = Path(__file__).parents[2]
MEND = "run: python -m mlagents_monitor.config.reference"


def test_the_example_is_current():
    assert (PROJECT / reference.EXAMPLE).read_text("utf-8") == reference.example(), MEND


def test_the_table_in_the_docs_is_current():
    page = (PROJECT / reference.DOCS).read_text("utf-8")
    assert page == reference.docs(page), MEND


@pytest.mark.parametrize("table", TABLES)
def test_every_key_is_explained_in_sentences(table):
    assert all(key.explanation.endswith(".") and key.example is not None for key in reference.keys(table))


def test_the_example_changes_nothing(loaded):
    assert loaded(reference.example()) == loaded("")


def test_the_example_is_valid_with_its_lines_switched_on(loaded):
    other_ways_to_give_a_url = r"url_|apprise"
    settings = loaded(re.sub(rf"^# (?!{other_ways_to_give_a_url})", "", reference.example(), flags=re.MULTILINE))
    assert len(destinations(settings)) == 1 and heartbeat_url(settings)
    assert settings.criteria("worm-1", "Goalie").target == 0.1
