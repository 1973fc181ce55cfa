"""Two estimates of how far a curve's points scatter, each scaled to a standard deviation."""

from operator import sub

SIGMA_PER_MEDIAN_DIFFERENCE = 1.048
SIGMA_PER_MEAN_DIFFERENCE = 0.886


def median_noise(values: list[float]) -> float:
    """From successive differences, so that neither a jump nor a climb counts. It overlooks rare spikes."""
    differences: list[float] = list(map(sub, values[1:], values)) or [0.0]
    slope = middle(differences)
    spread = min(middle(list(map(abs, differences))), middle([abs(each - slope) for each in differences]))
    return SIGMA_PER_MEDIAN_DIFFERENCE * spread


def mean_noise(values: list[float]) -> float:
    """The same from a mean, which sees rare spikes. The net rise or fall is left out."""
    ups_and_downs = sum(map(abs, map(sub, values[1:], values))) - abs(values[-1] - values[0])
    # The differences overstate a regular zigzag, and no noise is more than half the range.
    return min(SIGMA_PER_MEAN_DIFFERENCE * ups_and_downs / len(values), (max(values) - min(values)) / 2)


def middle(values: list[float]) -> float:
    """The median. The statistics module is slower, and this runs for many points."""
    ordered, middle = sorted(values), len(values) // 2
    return ordered[middle] if len(ordered) % 2 else (ordered[middle - 1] + ordered[middle]) / 2
