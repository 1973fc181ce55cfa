import math

import pytest


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_it_is_told_once_in_a_launch_with_the_checkpoint_before_it(feeder, value):
    run = feeder().train([1, 2]).save().train([value] * 3).kill().launch().train([value])
    assert [event.model for event in run.of("non_finite")] == ["Walker-2000.onnx"] * 2


def test_a_stat_that_is_not_vital_may_be_infinite(feeder):
    assert feeder().stats("Stats/Ratio", [math.inf]).story() == "started"


@pytest.mark.parametrize("value", [math.nan, -math.nan, math.inf, -math.inf])
def test_a_loss_is_read_when_it_is_not_finite(feeder, value):
    run = feeder().stats("Losses/Value Loss", [3e38, value])
    assert [(event.behavior.step, event.tag) for event in run.of("non_finite")] == [(2000, "Losses/Value Loss")]
