"""Whether many collapses at once all arrive: python benchmarks/flood.py [--runs 1000]

The installed `watch` follows the runs, and sends through Apprise to a webhook on this machine.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from generate import Clock, Trainer
from support.command import Home, wait_for
from support.webhook import Webhook


def flood(home, hook, count):
    home.config.write_text("stall_after = '1d'")
    trainers = [Trainer(home.results / f"run-{n}", Clock(time.time() - 300)).launch() for n in range(count)]
    for trainer in trainers:
        trainer.train([100] * 20)
    home.watch("--notify", hook.url)
    began = time.time()
    for trainer in trainers:
        trainer.clock.now = time.time()
        trainer.train([0] * 3, gap=0)

    def told():
        alarms = [event for message in hook.messages for event in message["events"] if event["event"] == "regression"]
        return Counter(event["run"] for event in alarms)

    wait_for(told, 600)
    first = time.time() - began
    wait_for(lambda: time.sleep(1) or len(told()) == count, 1200)
    last = time.time() - began
    time.sleep(10)  # For any repeat.
    named = {word for message in hook.messages for word in f"{message['title']} {message['message']}".split()}
    print(f"{len(told())} of {count} collapses arrived, {told().total() - len(told())} of them twice")
    print(f"{sum(f'{run}:' in named for run in told())} are named in the text of {len(hook.messages)} messages")
    print(f"the first came after {first:.0f} s, and the last after {last:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        home, hook = Home(Path(folder)), Webhook()
        try:
            flood(home, hook, count)
        finally:
            for running in home.running:
                running.kill()
            hook.close()


if __name__ == "__main__":
    main()
