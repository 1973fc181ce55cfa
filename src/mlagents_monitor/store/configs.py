"""Lets a config carry on with rows that were stored under another id, such as those of a watch that had no config."""

from collections.abc import Callable, Collection, Iterable
from os import fsdecode

from .database import Database
from .outbox import OWED

ID_LENGTH = 8


def configs(database: Database) -> set[str]:
    """The ids of the configs that have stored something."""
    return {config for (config,) in database.query("SELECT DISTINCT config FROM roots")}


def carry_on(database: Database, earlier: Iterable[str]) -> None:
    """If the database's config has stored nothing yet, give it the rows of the first of these that has."""
    with database.transaction():
        known = configs(database)
        if database.config not in known and (found := next((c for c in earlier if c in known), None)):
            _adopt(database, found)


def adopt_strays(database: Database, watches: Callable[[str], bool], destinations: Collection[str]) -> None:
    """Take the rows that have no config's id, if they fit. They are from a spare folder, or from the system's unit."""
    with database.transaction():
        for stray in configs(database):
            if len(stray) != ID_LENGTH and stray != database.config and fits(database, stray, watches, destinations):
                _adopt(database, stray)


def fits(database: Database, config: str, watches: Callable[[str], bool], destinations: Collection[str]) -> bool:
    """Whether a monitor watches one of the runs of this config, and knows every destination that it still owes."""
    paths = "SELECT path FROM roots WHERE config = ?1 UNION SELECT path FROM runs WHERE config = ?1"
    owed = database.query(f"SELECT DISTINCT destination FROM outbox WHERE {OWED} AND config = ?", config)
    is_watched = any(watches(fsdecode(path)) for (path,) in database.query(paths, config))
    return is_watched and all(name in destinations for (name,) in owed)


def _adopt(database: Database, other: str) -> None:
    both = database.config, other
    twins = "SELECT own.seq, other.seq FROM journal own JOIN journal other USING (id)"
    for own, twin in database.query(f"{twins} WHERE own.config = ? AND other.config = ?", *both):
        database.change("UPDATE OR IGNORE outbox SET seq = ? WHERE seq = ?", own, twin)
        database.change("DELETE FROM journal WHERE seq = ?", twin)
    # Claims and mutes that name no config hold for all, and stay so.
    for table in ("roots", "runs", "journal", "outbox", "notes", *(("claims", "mutes") if other else ())):
        database.change(f"UPDATE OR IGNORE {table} SET config = ? WHERE config = ?", *both)
        database.change(f"DELETE FROM {table} WHERE config = ?", other)
