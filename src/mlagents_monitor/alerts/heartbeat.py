"""A ping that says the monitor is well, for a service that raises the alarm when pings stop."""

from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from .. import __version__

TIMEOUT = 10.0


def ping(url: str) -> str | None:
    """Send one ping. Gives why it failed, in words that do not hold the URL, or None."""
    try:
        with urlopen(Request(url, headers={"User-Agent": f"mlagents-monitor/{__version__}"}), timeout=TIMEOUT):
            return None
    except HTTPError as error:
        error.close()
        return f"the service answered HTTP {error.code}"
    except (OSError, HTTPException, ValueError):
        return "the server could not be reached"
