"""A ranking as the JSON objects that docs/reference/comparing.md describes."""

from collections.abc import Iterator
from typing import Any

from .comparison import Ranking
from .fields import behavior_fields


def comparison_fields(ranking: Ranking) -> Iterator[dict[str, Any]]:
    tied = set(map(id, ranking.tied))
    for at, entry in enumerate(ranking.entries):
        run, behavior = entry
        repeats, unranked = ranking.repeats_of(entry), ranking.unranked(entry)
        yield behavior_fields(run, behavior) | {
            "path": run.found.path,
            "rank": None if unranked or ranking.metric == "elo" else at + 1,
            "unranked": unranked,
            "comparable": ranking.winner is not None,
            "tied": id(entry) in tied,
            "best_error": behavior.best_error,
            "summaries": behavior.summaries,
            "episodes": behavior.episodes,
            "noise": behavior.noise,
            "within_noise": at > 0 and ranking.are_close(ranking.entries[at - 1], entry),
            "seconds": behavior.seconds,
            "step_to_90": entry.nearly[0],
            "seconds_to_90": entry.nearly[1],
            "lessons": behavior.lessons,
            "began_from": entry.began_from,
            "host": entry.machine,
            "seed": run.seed,
            "group": repeats.label if repeats else None,
            "group_mean": repeats.mean if repeats else None,
            "group_spread": repeats.spread if repeats else None,
            "settings": ranking.differing(entry),
        }
