"""Recordings of the real trainer, played by a test's clock."""

import base64
import gzip
import json
import os
from pathlib import Path

TAPES = Path(__file__).parents[1] / "data/tapes"
NAMES = sorted(path.name.removesuffix(".json.gz") for path in TAPES.iterdir())


def operations(name):
    return [op for launch in json.loads(gzip.decompress((TAPES / f"{name}.json.gz").read_bytes())) for op in launch]


def play(ops, results, cut=lambda data: [data], delete_models=True):
    """Yields the time after each write. `cut` divides a write into pieces."""
    for op in ops:
        path = results / op["path"]
        if op["op"] == "mkdir":
            path.mkdir(parents=True, exist_ok=True)
        elif op["op"] == "delete" and (delete_models or "tfevents" in path.name):
            path.unlink()
        elif op["op"] in ("append", "write", "model"):
            if op["op"] == "append":
                pieces = cut(base64.b64decode(op["base64"]))
            else:
                path.write_bytes(b"")
                pieces = cut(op["text"].encode()) if op["op"] == "write" else [path.name.encode()]
            for piece in pieces:
                with path.open("ab") as file:
                    file.write(piece)
                os.utime(path, (op["time"],) * 2)
                yield op["time"]
