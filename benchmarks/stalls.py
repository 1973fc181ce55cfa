"""Stalls in finished runs after which summaries went on: python benchmarks/stalls.py RESULTS"""

import json
import subprocess
import sys
from datetime import datetime
from itertools import pairwise

for flags in ([], ["--stall-after", "10m"]):
    command = [sys.executable, "-m", "mlagents_monitor", "replay", sys.argv[1], "--json", *flags]
    events = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
    # Published runs can lack event files, and a gap before a lone model file is only theirs.
    events = [event for event in events if event["event"] in ("started", "resumed", "progress", "stalled")]
    alarms = sum(a["event"] == "stalled" and b["event"] == "progress" for a, b in pairwise(events))
    heard = pairwise(event for event in events if event["event"] != "stalled")
    times = [[datetime.fromisoformat(e["time"]) for e in pair] for pair in heard if pair[1]["event"] == "progress"]
    hours = sum((after - before).total_seconds() for before, after in times) / 3600
    print(f"{' '.join(flags) or 'By rhythm'}: {alarms} alarms in {hours:.0f} hours")
