"""No secret is offered, quoted or left in a database, and what is offered can be pasted."""

import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.command import WINDOWS

from mlagents_monitor.command_words import blanked, blanked_line, joined, quoted
from mlagents_monitor.results.command_line import error_line, read_plan, resume_command
from mlagents_monitor.store.migrations import MIGRATIONS, scrub

TRAIN = "mlagents-learn c.yaml --run-id r"
SECRETS = [
    (f"env API_KEY=S3CRET CUDA_VISIBLE_DEVICES=1 {TRAIN}", f"env API_KEY=... CUDA_VISIBLE_DEVICES=1 {TRAIN}"),
    (f"env key=S3CRET {TRAIN}", f"env ... {TRAIN}"),
    (f"docker run -e A=S3CRET --env B=S3CRET image {TRAIN}", f"docker run -e A=... --env B=... ... {TRAIN}"),
    (f"srun --gres=gpu:1 --export=ALL,A=S3CRET,B=1 {TRAIN}", f"srun --gres=gpu:1 --export=... {TRAIN}"),
    (f"sshpass -pS3CRET ssh me:S3CRET@host {TRAIN}", f"sshpass ... ... ... {TRAIN}"),
    ("uvx https://me:S3CRET@host/mlagents-learn c.yaml", "uvx ... c.yaml"),
    (f"{TRAIN} --token S3CRET --pass=S3CRET -k S3CRET", f"{TRAIN} --token ... --pass=... -k ..."),
    (f"{TRAIN} --results-dir s3://me:S3CRET@host --se S3CRET", f"{TRAIN} --results-dir ... --se ..."),
    (f"{TRAIN} --no-graphics S3CRET== --env-args a S3CRET", f"{TRAIN} --no-graphics ... --env-args ..."),
    ("./train.sh S3CRET c.yaml --run-id r S3CRET", "./train.sh ... c.yaml --run-id r ..."),
]


@pytest.mark.parametrize(("line", "shown"), SECRETS)
def test_a_secret_is_blanked_wherever_it_stands_and_in_an_error_too(line, shown):
    assert blanked(line.split()) == shown.split()
    assert blanked_line(line)[0] == shown and blanked_line(shown) == (shown, [])
    secret = "S3CRET==" if "S3CRET==" in line else "S3CRET"
    assert "S3CRET" not in error_line(f"{line}: {secret} is refused", read_plan(line.split(), ".").secrets)


@pytest.mark.parametrize(
    "line",
    [
        "conda run -n agents python -m mlagents.trainers.learn 'my c.yaml' --env 'My Game' --seed -1 --num-e=4",
        f"mlagents-monitor run --recover 3 --set beta=1e-3 -- uv run {TRAIN} --resume --env-args ...",
        'mlagents-learn "my configs\\a.yaml" --run-id="LR=1" --torch-device cuda:0 --resume',
    ],
)
def test_a_harmless_command_stays_whole(line):
    assert blanked_line(line) == (line, []) and blanked(shlex.split(line)) == shlex.split(line)


@pytest.mark.parametrize("rest", ["S3CRET", "--key S3CRET", "--key=S3CRET", "--env g -k S3CRET", "--env g KEY=S3CRET"])
def test_a_recorded_line_loses_its_secrets(rest):
    command = resume_command(f"/bin/mlagents-learn c.yaml {rest} --run-id r")
    assert "S3CRET" not in command and command.endswith("... --run-id r --resume")


@pytest.mark.parametrize("text", ["KEY='S3CRET' mlagents-learn", "export A=S3CRET; ./go", "mlagents-learn -k S3CRET"])
def test_a_shells_text_and_the_environment_have_secrets_too(text, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    secrets = read_plan(["sh", "-c", text], ".").secrets
    assert error_line("S3CRET and hunter2 and api_key=other", secrets) == "... and ... and api_key=..."


def test_cmd_gets_quotes_that_it_knows():
    words = ["C:\\R&D(1)\\a.yaml", "it's", "a b\\", "%PATH%", 'a"b', ""]
    assert [quoted(word, windows=True) for word in words] == [
        *('"C:\\R&D(1)\\a.yaml"', '"it\'s"', '"a b\\\\"', '^%"PATH"^%', '"a"\\^""b"', '""'),
    ]


def test_this_systems_shell_passes_each_word_on_unchanged():
    words = ["R&D(1)", "it's", "a b\\", "$HOME", "a^b|c>d", "", *([] if WINDOWS else ['a"&b', "%PATH%"])]
    line = joined([sys.executable, "-c", "import sys, json; print(json.dumps(sys.argv[1:]))", *words])
    assert json.loads(subprocess.check_output(line, shell=True, stdin=subprocess.DEVNULL)) == words


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_stored_secrets_are_gone_from_the_files_and_all_else_stays(tmp_path, mode):
    def stored(secret):
        command = f"mlagents-monitor run --recover 1 -- env API_KEY={secret} {TRAIN} --resume"
        return {"run": {"last_resume": command, "value": 1e-7}, "resume": command, "error": f"refused {secret}"}

    file, text = tmp_path / "state.sqlite3", json.dumps(stored("S3CRET"), separators=(",", ":"))
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.create_function("id_of_event", 1, str)
        other.executescript(f"PRAGMA secure_delete = OFF; PRAGMA journal_mode = {mode};" + "".join(MIGRATIONS[:3]))
        other.executemany("INSERT INTO journal VALUES (?, 0, ?, NULL)", [(seq, text) for seq in range(200)])
        other.execute("DELETE FROM journal WHERE seq != 7")
        other.execute("INSERT INTO runs VALUES ('r', 'm', 0, ?)", (text,))
        other.execute("INSERT INTO claims VALUES ('launch', NULL, 0, 0, ?)", (text,))
        scrub(other)
        rows = other.execute("SELECT event, record, note FROM journal, runs, claims WHERE seq = 7").fetchone()
        assert [*map(json.loads, rows)] == [stored("...")] * 3
        assert not any(b"S3CRET" in path.read_bytes() for path in tmp_path.iterdir() if path.suffix[-3:] != "shm")
