"""How often `--recover` would have gone back in past runs, and in vain: python benchmarks/going_back.py RESULTS"""

import json
import subprocess
import sys
from collections import Counter
from datetime import datetime

command = [sys.executable, "-m", "mlagents_monitor", "replay", sys.argv[1], "--json", "--recover", "1000"]
falls, open_falls, hours, others = [], {}, Counter(), Counter()
with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as replay:
    for event in map(json.loads, replay.stdout):
        kind, key = event["event"], (event["run"], event.get("behavior"))
        time = datetime.fromisoformat(event["time"]).timestamp() / 3600
        if kind == "regression" and key not in open_falls:
            falls.append(open_falls.setdefault(key, {"acted": None, "recovered": False, "last": time}))
        elif kind == "recovered" and key in open_falls:
            open_falls.pop(key)["recovered"] = True
        elif kind == "progress" and key in open_falls:
            open_falls[key]["last"] = time
        elif kind == "restarted" and event["trigger"] == "regression":
            for behavior in event["behaviors"]:
                if fall := open_falls.get((event["run"], behavior["name"])):
                    fall["acted"] = fall["acted"] or time
        elif kind == "restarted":
            others[event["trigger"]] += 1

for recovered, words in ((True, "came back by themselves"), (False, "never came back")):
    these = [fall for fall in falls if fall["recovered"] == recovered]
    acted = [fall for fall in these if fall["acted"]]
    later = sum(fall["last"] - fall["acted"] for fall in acted)
    print(f"{len(these)} falls {words}. It goes back in {len(acted)}, which then stayed down for {later:.0f} hours")
print("Other restarts:", dict(others))
