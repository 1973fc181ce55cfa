"""The level of a curve: its running median. Every command, alert and chart shows this one."""

REACH = 2  # A level is the median of a point and this many on each side.
LONG_REACH = 4
LONG_CURVE = 60  # From this point on, the long reach holds.
FEWEST_POINTS = 6  # Until a curve has this many, its windows are narrower, and all its levels can still change.


def reach(at: int) -> int:
    return REACH if at < LONG_CURVE else LONG_REACH


def bring_up_to_date(levels: list[float], values: list[float], first: int) -> None:
    """Give `levels` one for each value. The values before `first` are of another lesson, and count for no later one."""
    begin, last = len(levels) - LONG_REACH, len(values) - 1
    begin = first if begin - first < FEWEST_POINTS else begin
    levels[begin:] = values[begin:]
    edge = max(0, min(REACH, (last - first - 1) // 2))
    for at in range(max(begin, first + edge), last + 1 - edge) if edge else ():
        half = min(reach(at), at - first, last - at) if edge == REACH else edge
        levels[at] = sorted(values[at - half : at + half + 1])[half]
    for at in range(last + 1 - edge, last + 1):
        levels[at] = _carried_on(levels[at - 2], levels[at - 1], values[at])
    for at in reversed(range(begin, first + edge)):
        levels[at] = _carried_on(levels[at + 2], levels[at + 1], values[at])


def _carried_on(before: float, last: float, value: float) -> float:
    """Tukey's rule for the ends, which have no window. They follow a slope that is there already, but no spike."""
    return sorted((last, value, 3 * last - 2 * before))[1]
