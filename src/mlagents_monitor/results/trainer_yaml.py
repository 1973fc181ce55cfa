"""Reads the YAML that a trainer is started with, as the trainer reads it."""

import codecs
import locale
from typing import Any

from ..errors import ConfigError
from .files import cause, read_at

LARGEST_YAML = 1 << 20
MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_yaml(file: str, *, as_text: bool = False) -> dict[Any, Any]:
    """The file's settings. Raises ConfigError.

    The file is in the system's encoding, unless it begins with a byte order mark. A value has the type that YAML gives
    it, so `007` is the number 7. With `as_text`, each value stays as it is written, and Python tags do no harm.
    """
    import yaml

    encoding = locale.getpreferredencoding(do_setlocale=False)
    try:
        if len(data := read_at(file, 0, LARGEST_YAML + 1)) > LARGEST_YAML:
            raise ValueError("it is larger than 1 MiB")
        text = data if data.startswith(MARKS) else data.decode(encoding)
        document = yaml.load(text, yaml.BaseLoader) if as_text else yaml.safe_load(text)
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {cause(error)}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"cannot read {file}: the trainer takes it for {encoding}, which it is not") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # The parser's own text quotes the line, which may hold a secret.
        problem = f"line {mark.line + 1} is not valid YAML" if mark else error
        raise ConfigError(f"cannot read {file}: {problem}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{file} holds no settings of the trainer")
    return document
