"""How often the slowdown rule fires on real curves' times: python benchmarks/slowdowns.py CURVES.json.gz"""

import gzip
import json
import sys
from itertools import pairwise
from pathlib import Path

from mlagents_monitor.tracking.rules import slowdown


def main():
    judged, alerts = 0, []
    for curve in json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes())):
        pace, points = slowdown.Pace(), zip(curve["steps"], curve["times"], strict=True)
        alerts.append(sum(pace.take("", b[0] - a[0], b[1] - a[1]) for a, b in pairwise(points)))
        judged += any(own.usual for own in pace.behaviors.values())
    print(f"{sum(alerts)} alerts on {sum(map(bool, alerts))} of the {judged} curves that have a usual pace")


if __name__ == "__main__":
    main()
