"""Between the usual state folder and a spare one, which `run` uses while another monitor holds the usual one."""

from .actions import CONFIGURED
from .database import Database

DELIVERY = "destination, path, due, sent, attempts, error, held, held_until"


def mirror_mutes(usual: Database, spare: Database) -> None:
    """`mute` writes only to the usual one."""
    sql = "SELECT path, since, until FROM mutes ORDER BY 1, 2, 3"
    if (rows := usual.query(sql)) != spare.query(sql):
        with spare.transaction() as connection:
            connection.execute("DELETE FROM mutes")
            connection.executemany("INSERT INTO mutes VALUES (?, ?, ?)", rows)
            connection.execute("UPDATE outbox SET held_until = 0 WHERE sent IS NULL AND held = 'mute_lasts'")


def hand_over(spare: Database, usual: Database, *, watched: bool) -> None:
    """So that `log`, `best` and the next monitor find all in one place.

    If the run is `watched` from the usual folder, that has its own record and events, and gets only those that went
    to a destination from here.
    """
    with usual.transaction() as connection:
        for seq, noted, event in spare.query("SELECT seq, noted, event FROM journal ORDER BY seq"):
            deliveries = spare.query(f"SELECT {DELIVERY} FROM outbox WHERE seq = ?", seq)
            if deliveries or not watched:
                new = connection.execute("INSERT INTO journal (noted, event) VALUES (?, ?)", (noted, event)).lastrowid
                rows = [(new, *delivery) for delivery in deliveries]
                connection.executemany(f"INSERT INTO outbox (seq, {DELIVERY}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        claims = spare.query("SELECT * FROM claims WHERE work NOT LIKE ?", CONFIGURED + "%")
        connection.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?, ?)", claims)
        if not watched:
            connection.executemany("REPLACE INTO runs VALUES (?, ?, ?, ?)", spare.query("SELECT * FROM runs"))
