"""Watches Unity ML-Agents training and tells its owner what happens."""

import sys
from importlib.machinery import ModuleSpec

__version__ = "0.4.0"


class _MovedModules:
    """Python asks this finder last, so the table of old names is loaded only by a program that uses one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(f"{__name__}."):
            return None
        from .released import find_moved

        return find_moved(name)


sys.meta_path.append(_MovedModules())
