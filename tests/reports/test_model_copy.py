"""Copies of a model whose weights lie beside it."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, strategies
from support.training import rising

from mlagents_monitor.errors import MonitorError
from mlagents_monitor.reports import model_copy
from mlagents_monitor.results.files import Unreadable

SAMPLE = Path(__file__).parents[1] / "data/weights-apart"
NAME = "Walker-10000.onnx"
GRAPH, WEIGHTS = (SAMPLE / NAME).read_bytes(), (SAMPLE / f"{NAME}.data").read_bytes()


@pytest.fixture
def saved(unstarted):
    def saved(graph=GRAPH, weights=WEIGHTS):
        trainer = unstarted.trainer().launch().train(rising(10))
        model = trainer.checkpoint()
        trainer.write(model, graph)
        trainer.write(model.with_name(f"{NAME}.data"), weights)
        return model

    return saved


def copied():
    return {path.name: path.read_bytes() for path in Path("Assets").rglob("*")}


def test_weights_that_unity_would_misread_go_inside_the_copy(saved, ask):
    model = saved()
    assert "wrong order. Add --copy-to DIR" in ask.prose("best", "run")
    for _ in range(2):
        assert "wrong order" not in ask.prose("best", "run", "--copy-to", "Assets")
        assert copied() == {NAME: (SAMPLE / "whole.onnx").read_bytes()}
    assert model.read_bytes() == GRAPH


def field(number, *parts):
    content = b"".join(parts)
    size = len(content)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content


def apart(offset, length, location=f"{NAME}.data"):
    entries = {"location": location, "offset": offset, "length": length}
    pairs = (field(13, field(1, key.encode()), field(2, str(value).encode())) for key, value in entries.items())
    return b"".join(pairs) + b"\x70\x01"


def onnx(*initializers, constant=None):
    nodes = [field(1, field(5, field(5, constant)))] if constant else []
    graph = field(7, *nodes, *(field(5, tensor) for tensor in initializers))
    return b"\x08\x0a" + field(2, b"pytorch") + graph + field(8, b"\x10\x12")


def test_weights_in_the_order_of_the_graph_are_copied_as_they_are(saved, ask):
    graph = onnx(apart(0, 4), apart(4, 2), constant=apart(0, 1))
    saved(graph, b"aaaabb")
    ask("best", "run", "--copy-to", "Assets")
    assert copied() == {NAME: graph, f"{NAME}.data": b"aaaabb"}


@pytest.mark.parametrize(
    ("graph", "whole"),
    [
        pytest.param(onnx(apart(0, 2), apart(4, 2)), onnx(field(9, b"aa"), field(9, b"cc")), id="padding"),
        pytest.param(onnx(apart(0, 2), apart(0, 2)), onnx(field(9, b"aa"), field(9, b"aa")), id="shared"),
        pytest.param(
            onnx(apart(0, 2), constant=apart(2, 2)), onnx(field(9, b"aa"), constant=field(9, b"bb")), id="constant"
        ),
    ],
)
def test_any_offset_that_unity_would_ignore_is_mended(saved, ask, graph, whole):
    saved(graph, b"aabbcc")
    ask("best", "run", "--copy-to", "Assets")
    assert copied() == {NAME: whole}


def test_a_model_that_names_another_file_is_refused(saved, ask):
    saved(onnx(apart(2, 2, "../Walker-5000.onnx.data"), apart(0, 2)), b"aabb")
    with pytest.raises(MonitorError, match=r"names '\.\./Walker-5000\.onnx\.data' as its file of weights"):
        ask("best", "run", "--copy-to", "Assets")
    assert not copied()


def test_a_damaged_graph_is_refused_or_has_only_bytes_that_exist(tmp_path):
    model = tmp_path / NAME
    model.with_name(f"{NAME}.data").write_bytes(WEIGHTS)

    @given(strategies.integers(0, len(GRAPH) - 1), strategies.integers(0, 255))
    def check(at, byte):
        model.write_bytes(GRAPH[:at] + bytes([byte]) + GRAPH[at + 1 :])
        with suppress(Unreadable):
            assert len(model_copy.mended(str(model)) or b"") <= len(GRAPH) + 2 * len(WEIGHTS)

    check()
