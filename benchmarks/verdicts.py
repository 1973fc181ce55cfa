"""How often the verdict fits a label: python benchmarks/verdicts.py RESULTS [tuning|aside]

RESULTS holds the published runs that verdict_labels.csv names. They are model-labelled, from plots alone.
A borderline curve has a second label, under `also`.
"""

import csv
import json
import sys
from pathlib import Path

from click.testing import CliRunner

from mlagents_monitor.cli import cli

results, half = Path(sys.argv[1]), (sys.argv[2:] or ["aside"])[0]
with Path(__file__).with_name("verdict_labels.csv").open(encoding="utf-8") as file:
    rows = [row for row in csv.DictReader(file) if row["half"] == half]
strict = lenient = 0
for row in rows:
    run = json.loads(CliRunner().invoke(cli, ["status", str(results / row["run"]), "--json"]).stdout.splitlines()[0])
    shown = next(each for each in run["behaviors"] if each["name"] == row["behavior"])
    verdict = "too_early" if shown.get("too_early") else shown.get("verdict")
    strict += verdict == row["label"]
    lenient += verdict in (row["label"], row["also"])
print(f"Of {len(rows)} verdicts, {strict} fit the first label, and {lenient} fit either.")
