"""What the monitor cannot do, in words: a line for each cause of a `trouble`."""

from ...tracking.events import Event
from ..figures import clipped, steps

CAUSES = {
    "destination_failing": "The destination {place} has failed for an hour: {error}. Its alerts wait.",
    "alert_refused": "{place} refuses an alert, though it takes others: {error}. Read it with mlagents-monitor log.",
    "sent_in_part": "Only some recipients of {place} get its alerts: {error}. Correct its URL.",
    "folder_lost": "The folder {place} is out of reach ({error}), so its training is not watched until it is back.",
    "model_not_kept": "The best model could not be copied, so the trainer may delete it. The folder is {error}.",
    "run_unreadable": "The run in {place} cannot be followed, so you will hear nothing of it: {error}.",
    "metric_missing": "{name} writes no stat named {tag}, so its usual metric is used. The nearest it has: {error}.",
    "tag_missing": "{name} writes no stat named {tag}, so that bound is not watched. The nearest it has: {error}.",
    "zero_reward": "{name}'s reward has been zero throughout, so it cannot show whether it learns. "
    "Choose a stat that can, with [[metric]] in the config.",
    "file_not_written": "The file {place} cannot be kept up to date: {error}.",
    "second_start_failed": "Only a second start of this run failed, and the first has not ended. Error: {error}.",
    "not_recovered": "It has collapsed, and --recover does not take it back: {error}. It trains on as it is.",
    "fault": "The monitor has a fault in {place}, and goes on with the rest: {error}.",
    "alert_damaged": "An alert about {place} was damaged in the journal. What is left of it: {error}.",
    "state_damaged": "The monitor's database in {place} was damaged, and is set aside. Watching goes on with a new "
    "one, and no model is touched. Check the disk. Error: {error}.",
    "config_broken": "The changed config was refused, and the one before stays in force: {error}.",
}
STOPPED = {
    "metric_missing": "{name} has written no {tag} since step {step}, so its usual metric now chooses its model.",
    "tag_missing": "{name} has written no {tag} since step {step}, so that bound is no longer watched.",
}


def trouble(event: Event) -> str:
    text = (STOPPED if event.since_step else CAUSES).get(event.cause or "", "{place}: {error}.")
    name, error = clipped(event.behavior.label if event.behavior else ""), clipped(event.error or "", 400).rstrip(".")
    tag, step = clipped(event.tag or ""), steps(event.since_step or 0)
    return text.format(place=clipped(event.path, 200), error=error, name=name, tag=tag, step=step)
