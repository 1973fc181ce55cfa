"""Shows that `best --copy-to` hands out the model that torch exported, in a form that Unity reads right.

    pip install "torch>=2.9" onnx onnxscript onnxruntime "onnx-ir==1.0.0" .
    python benchmarks/unity_copy.py

Later versions of onnx-ir keep the graph's order, and such a model is copied as it is. Unity itself is not run:
`read_as_unity` follows its ONNXConstantsLoader.cs.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import numpy
import onnx
import onnxruntime
import torch
from generate import Clock, Trainer

OBSERVATIONS, ACTIONS = 60, 8


def export(path, hidden_units):
    """A network of the shape that the trainer makes."""
    sizes = [OBSERVATIONS, hidden_units, hidden_units, hidden_units]
    layers = [layer for pair in pairwise(sizes) for layer in (torch.nn.Linear(*pair), torch.nn.SiLU())]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(hidden_units, ACTIONS)).eval()
    torch.onnx.export(network, (torch.zeros(1, OBSERVATIONS),), path, input_names=["obs_0"], verbose=False)


def read_as_unity(path):
    """Each initializer's bytes. Those in another file are read one after another, whatever their offsets say."""
    tensors, position = {}, 0
    for tensor in onnx.load(path, load_external_data=False).graph.initializer:
        tensors[tensor.name] = tensor.raw_data
        if entries := {entry.key: entry.value for entry in tensor.external_data}:
            end = position + int(entries["length"])
            tensors[tensor.name], position = (path.parent / entries["location"]).read_bytes()[position:end], end
    return tensors


def outputs(path, inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return numpy.array([session.run(None, {"obs_0": row[None]})[0] for row in inputs])


def compare(folder, hidden_units):
    trainer = Trainer(folder / "run", Clock()).launch().train(range(10))
    model = trainer.checkpoint()
    export(model, hidden_units)
    command = [sys.executable, "-m", "mlagents_monitor", "best", trainer.folder, "--state-dir", folder / "state"]
    copy = Path(json.loads(subprocess.check_output([*command, "--copy-to", folder / "Assets", "--json"]))["copied_to"])
    onnx.checker.check_model(copy, full_check=True)

    true = {tensor.name: tensor.raw_data for tensor in onnx.load(model).graph.initializer}
    before, after = (sum(read_as_unity(path)[name] != true[name] for name in true) for path in (model, copy))
    inputs = numpy.random.default_rng(1).normal(size=(1000, OBSERVATIONS)).astype("float32")
    difference = abs(outputs(model, inputs) - outputs(copy, inputs)).max()
    print(
        f"hidden_units {hidden_units}: of {len(true)} tensors, Unity's way gets {before} wrong in the original, and "
        f"{after} in the copy. On {len(inputs)} inputs, the outputs differ by at most {difference}."
    )
    return not after and not difference


def main():
    warnings.simplefilter("ignore")
    print(", ".join(f"{name} {version(name)}" for name in ("torch", "onnx-ir", "onnxruntime")))
    with tempfile.TemporaryDirectory() as folder:
        right = [compare(Path(folder, str(units)), units) for units in (32, 128, 512, 2048)]
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
