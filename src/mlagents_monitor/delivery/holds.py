"""Why an alert is not sent to a destination now."""

from typing import Literal, NamedTuple

Reason = Literal["muted", "mute_lasts", "quiet", "repeating", "set_aside"]


class Hold(NamedTuple):
    """The reasons are stored, so none may be renamed.

    muted       It came during a mute. It is never sent.
    mute_lasts  It was waiting already when a mute began, and goes when that ends.
    quiet       It is no alarm, and the destination is in its quiet hours.
    repeating   Its cause keeps coming back, so several go in one message.
    set_aside   The service refuses it while it takes others.
    """

    reason: Reason
    until: float
