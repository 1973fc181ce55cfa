"""Every sentence about a run, once. Alerts, digests, the console, the page and the commands all take theirs here.

A file has one subject: `events`, `states`, `verdicts`, `endings`, `models`, `clues`, `restarts`, `troubles` and
`commands`.
"""

from .events import body, gist, headline, plain_form, subject, title, went_back

__all__ = ["body", "gist", "headline", "plain_form", "subject", "title", "went_back"]
