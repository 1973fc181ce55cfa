"""Finds the URLs in an Apprise config file as their owner wrote them. Apprise itself says which of them count.

A YAML entry may have settings beside its URL. They follow it here on a second line, in the form of a query.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import yaml

URL = re.compile(r"(?i)[a-z0-9]{1,32}://.*")


def written_urls(file: Path, follow: bool = True) -> Iterator[str]:
    """Those of the files on this machine that it includes come last, as in Apprise."""
    try:
        text = file.expanduser().read_text("utf-8-sig")
    except (OSError, ValueError, RuntimeError):
        return
    document = None
    with suppress(yaml.YAMLError, ValueError):
        document = yaml.safe_load(text)
    if isinstance(document, dict) and document.keys() & {"urls", "include"}:
        yield from (url for entry in _listed(document.get("urls")) for url in _of_entry(entry))
        includes = [name for name in _listed(document.get("include")) if isinstance(name, str)]
    else:
        lines = [line.strip() for line in text.splitlines() if not line.lstrip().startswith(("#", ";"))]
        yield from (found[0] for line in lines if (found := URL.search(line)))
        includes = [line[8:].strip() for line in lines if line.lower().startswith("include ")]
    for name in includes if follow else ():
        yield from written_urls(file.parent / name.removeprefix("file://"), follow=False)


def yaml_entry(url: str) -> dict[str, dict[str, Any]] | None:
    """The entry that a URL with settings stands for."""
    url, _, settings = url.partition("\n")
    return {url: {key: json.loads(value) for key, value in parse_qsl(settings)}} if settings else None


def _of_entry(entry: object) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    elif isinstance(entry, dict) and (url := next((key for key in entry if URL.match(str(key))), None)):
        for own in _listed(entry[url]) or [{}]:
            # Settings may stand beside the URL or under it. A tag changes nothing in how it is sent.
            given = entry | (own if isinstance(own, dict) else {})
            settings = {key: json.dumps(given[key], default=str) for key in given if key not in (url, "tag", "tags")}
            yield f"{url}\n{urlencode(settings)}".rstrip()


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
