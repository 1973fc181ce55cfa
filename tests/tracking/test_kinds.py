from pathlib import Path

import pytest

from mlagents_monitor.text.wording import GISTS
from mlagents_monitor.tracking.kinds import ALERTS

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", ALERTS)
def test_each_kind_has_its_wording_and_its_row_in_the_docs(kind):
    page = (PROJECT / "docs/reference/alerts.md").read_text("utf-8")
    rows = [line.split("|")[1] for line in page.splitlines() if "|" in line]
    assert kind in GISTS and any(f"`{kind}`" in row for row in rows)
