"""A real Prometheus scrapes the file through a real node_exporter, on loopback."""

import json
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from support.command import wait_for
from support.training import RealClock, Trainer, rising

RULES = Path(__file__).parents[2] / "prometheus"
RUN = 'a "run" \\ é走'


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def serve(tmp_path):
    servers, quiet = [], {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    yield lambda *command: servers.append(subprocess.Popen(command, cwd=tmp_path, **quiet))
    for server in servers:
        server.kill()
        server.wait()


def test_promtool_passes_the_rules_and_their_tests(need):
    need("promtool")
    subprocess.run(["promtool", "check", "rules", RULES / "alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", RULES / "alerts.test.yml"], check=True)


def test_prometheus_gets_what_watch_writes(need, home, serve):
    need("promtool", "prometheus", "prometheus-node-exporter")
    exporter, server, file = free_address(), free_address(), home.folder / "textfiles/mlagents.prom"
    job = {"job_name": "node", "scrape_interval": "200ms", "static_configs": [{"targets": [exporter]}]}
    config = {"rule_files": [str(RULES / "alerts.yml")], "scrape_configs": [job]}
    (home.folder / "prometheus.yml").write_text(json.dumps(config))
    serve("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={server}")
    collector = [
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={file.parent}",
    ]
    serve("prometheus-node-exporter", f"--web.listen-address={exporter}", *collector)
    Trainer(home.results / RUN, RealClock()).launch().train(rising(20))
    home.config.write_text("[prometheus]\nfile = 'textfiles/mlagents.prom'")
    home.watch()

    def query(expression):
        with suppress(OSError), urlopen(f"http://{server}/api/v1/query?query={expression}", timeout=5) as response:
            return [(row["metric"], float(row["value"][1])) for row in json.load(response)["data"]["result"]]

    [(labels, step)] = wait_for(lambda: query("mlagents_behavior_steps"))
    assert (labels["run"], labels["behavior"], labels["monitor"], step) == (RUN, "Walker", "mlagents", 20_000)
    assert [value for _, value in query("node_textfile_scrape_error")] == [0]
    assert query("time()-mlagents_monitor_last_look_timestamp_seconds")[0][1] < 300
    subprocess.run(["promtool", "check", "metrics"], input=file.read_bytes(), check=True)
