"""The Python names of release 0.1.0, which programs may still import. Nothing in the product uses them."""

from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import alerts, tracking, watching

PACKAGE = "mlagents_monitor"
# Each old module, and the modules that have its names now. Of two that have a name, the later one counts.
MOVED: dict[str, list[str]] = {"alerts": [], **alerts.MOVED, **tracking.MOVED, **watching.MOVED}


class _Gatherer(Loader):
    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.removeprefix(f"{PACKAGE}.")]:
            names = vars(import_module(f"{PACKAGE}.{home}"))
            vars(module).update({name: thing for name, thing in names.items() if not name.startswith("_")})


def find_moved(name: str) -> ModuleSpec | None:
    return (
        ModuleSpec(name, _Gatherer(), is_package=name == f"{PACKAGE}.alerts")
        if name.removeprefix(f"{PACKAGE}.") in MOVED
        else None
    )
