"""Whether all commands give the same level, verdict and model: python benchmarks/agreement.py PROJECT...

A PROJECT is a folder of runs. For each behavior, `status`, `compare`, `best` and the page are held against each other,
and against the last ending that `replay` tells. Models are compared by their step, where one is on disk.
"""

import html
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from mlagents_monitor.cli import cli
from mlagents_monitor.text.numbers import number

ENDINGS = ("completed", "ended_early", "died")


def ask(*words):
    lines = CliRunner().invoke(cli, [*map(str, words), "--json"]).stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def answers(fields):
    model = fields.get("best_model") or {}
    return {key: fields.get(key) for key in ("level", "best", "verdict")} | {
        "model": (model.get("step"), model.get("score"))
    }


def differences(project, scratch):
    """For each behavior, its name and what is given differently."""
    compared = {(row["path"], row["behavior"]): row for row in ask("compare", project)}
    endings = {event["path"]: event for event in ask("replay", project) if event["event"] in ENDINGS}
    CliRunner().invoke(cli, ["report", str(project), "-o", str(file := Path(scratch, "report.html"))])
    page = html.unescape(file.read_text("utf-8"))
    for run in ask("status", project):
        best = {row["behavior"]: row for row in ask("best", run["path"])}
        ending = endings.get(run["path"]) if run["state"] in ENDINGS else None
        told = {each["name"]: each for each in ending["behaviors"]} if ending else {}
        for shown in run["behaviors"]:
            name, model, expected = shown["name"], shown.get("best_model"), answers(shown)
            others = {"compare": compared.get((run["path"], name)), "best": best.get(name), "ending": told.get(name)}
            wrong = [
                f"{source} {key}"
                for source, fields in others.items()
                for key, value in (answers(fields).items() if fields else ())
                if value != expected[key] and (key != "model" or model or source != "ending")
            ]
            texts = [number(shown[key]) for key in ("level", "best") if shown.get(key) is not None]
            wrong += ["page" for text in (*texts, model["file"] if model else "") if text not in page]
            yield f"{run['path']} {name}", wrong, bool(model and name in told)


def report():
    total = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for project in sys.argv[1:]:
            for name, wrong, has_both in differences(project, scratch):
                total.update(behaviors=1, differ=bool(wrong), with_an_ending_and_a_model=has_both)
                if wrong:
                    print(name, wrong, flush=True)
    print(dict(total))


if __name__ == "__main__":
    report()
