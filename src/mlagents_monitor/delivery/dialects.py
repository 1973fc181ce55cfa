"""What a service does to text, and how a message is written so that it arrives whole and stays text."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from ..messages.figures import clipped

# Services by Apprise's names for them. In these, a word that begins with @ calls a person or a whole channel.
HAVE_MENTIONS = (
    *("Discord", "Guilded", "Fluxer", "Stoat", "Kook", "Slack", "Mattermost", "Rocket.Chat", "Matrix", "Zulip"),
    *("Telegram", "Bale", "Nextcloud Talk", "Synology Chat", "Flock", "Ryver", "Twist", "Zoho Cliq", "DingTalk"),
    *("WeCom Bot", "Mastodon", "Misskey", "Twitter", "GitHub", "HumHub", "VK (Vkontakte)"),
)
READ_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
MARKDOWN = re.compile(r"[\\*_~`|\[\]<>#]")
NTFY_BYTES = 4000  # Its server turns a message of 4,096 bytes into a file, which Apprise's limit does not allow for.
JOINT = 4  # What Apprise puts between a title and a body that go in one field.


class Dialect(NamedTuple):
    name: str
    longest_title: int  # Zero if the service has no titles: Apprise then puts it at the top of the body.
    longest_body: int
    title_counts: bool  # Toward the length of the body.
    apprise_escapes: Callable[[str], str] | None  # Set if Apprise turns text into Markdown for this service.

    def room_for(self, title: str, body: str) -> int | None:
        """About how many characters of a message like this one would fit. None if it fits as it is."""
        title = self._short_title(title)
        fitting = self._fitting(title, body)
        return None if fitting == len(body) else max(1, int((len(title) + fitting) * 0.97))

    def written(self, title: str, body: str) -> tuple[str, str]:
        """The two as they are given to Apprise. What does not fit is cut from the end."""
        title = self._short_title(title)
        fitting = self._fitting(title, body)
        return self._escaped(title, body if fitting == len(body) else f"{body[: max(0, fitting - 3)]}...")

    def takes_picture_with(self, text: str) -> bool:
        r"""Beside a picture, ntfy reads the \n of C:\new as a line break, and has no way to escape it."""
        return not (self.name == "ntfy" and "\\n" in text)

    def _short_title(self, title: str) -> str:
        longest = self.longest_title if self.longest_title > 0 else len(title)
        return clipped(title, max(3, min(longest, self.longest_body // 2 if self.title_counts else longest)))

    def _fitting(self, title: str, body: str) -> int:
        """How many of the body's characters fit."""
        limit = min(self.longest_body, NTFY_BYTES) if self.name == "ntfy" else self.longest_body
        return bisect_right(range(1, len(body) + 1), limit, key=lambda count: self._size(title, body[:count]))

    def _size(self, title: str, body: str) -> int:
        text = "".join(self._escaped(title if self.title_counts else "", body))
        text = self.apprise_escapes(text) if self.apprise_escapes else text
        size = len(text.encode(errors="replace") if self.name == "ntfy" else text)
        return size + JOINT if self.title_counts else size

    def _escaped(self, title: str, body: str) -> tuple[str, str]:
        if self.name in HAVE_MENTIONS:  # A zero-width space keeps a name such as @everyone from calling anyone.
            title, body = (text.replace("@", "@\u200b") for text in (title, body))
        if self.name in READ_TEXT_AS_MARKDOWN:
            # What Apprise escapes must not be escaped twice. It leaves out a title that has a field of its own.
            if not self.apprise_escapes or self.longest_title > 0:
                title = MARKDOWN.sub(r"\\\g<0>", title)
            if not self.apprise_escapes:
                body = MARKDOWN.sub(r"\\\g<0>", body)
        return title, body
