"""Stands for `mlagents-learn --inference`. A model's .pt file is JSON that says how it plays.

Each start leaves its flags, its YAML and its pids in the folder `starts`.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))
from training import GROUP, REWARD, RealClock, Trainer, episodes

parser = argparse.ArgumentParser()
parser.add_argument("config")
for flag in ("--run-id", "--results-dir", "--base-port", "--time-scale", "--seed"):
    parser.add_argument(flag)
flags, rest = parser.parse_known_args()
config, pids = yaml.safe_load(Path(flags.config).read_text()), [os.getpid()]
models = {name: json.loads(Path(each["init_path"]).read_text()) for name, each in config["behaviors"].items()}
port = socket.create_server(("127.0.0.1", int(flags.base_port)))
if any(model.get("hangs") for model in models.values()):
    pids.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"], start_new_session=True).pid)
note = {**vars(flags), "rest": rest, "yaml": config, "models": models, "pids": pids}
Path(f"{os.getpid()}.new").write_text(json.dumps(note))
os.replace(f"{os.getpid()}.new", f"starts/{time.time():.3f}-{os.getpid()}.json")

writers = {}
for name, model in models.items():
    if model.get("crashes"):
        raise RuntimeError(model["crashes"])
    if model.get("units", 32) != config["behaviors"][name]["network_settings"]["hidden_units"]:
        print("[WARNING] Failed to load for module Policy. Initializing", flush=True)
    print(model.get("says", ""), flush=True)
    folder = Path(flags.results_dir, flags.run_id)
    writers[name] = Trainer(folder, RealClock(), name, host=socket.gethostname(), pid=os.getpid(), every=500).launch()
for at in range(2000):
    for name, writer in writers.items():
        model = models[name]
        if model.get("hangs"):
            writer.summary(None)
            continue
        mean = model.get("slow", model["score"]) if flags.time_scale == "1" else model["score"]
        rewards = [(mean if at else 0) + side * model.get("scatter", 1) for side in (-1, 1) * 5]
        team = {GROUP: model["team"]} if "team" in model else {}
        stat = {"Game/Falls": model["falls"]} if "falls" in model else {}
        writer.summary(None, tags={"Environment/Episode Length": 49, REWARD: sum(rewards) / 10, **team, **stat})
        writer.append(episodes(time.time(), writer.step, REWARD, rewards))
        writer.append(episodes(time.time(), writer.step, GROUP, [model["team"]] * 5) if team else b"")
