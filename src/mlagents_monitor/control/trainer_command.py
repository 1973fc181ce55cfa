"""A command that starts the trainer, taken apart so that it can be given another YAML or made to resume."""

from collections.abc import Sequence
from typing import NamedTuple

from ..command_words import TRAINER, blanked, flag_of, joined


class TrainerCommand(NamedTuple):
    program: tuple[str, ...]  # With its launcher, such as `uv run`.
    config: str | None
    flags: tuple[str, ...]
    for_game: tuple[str, ...]  # --env-args, which takes all that follows it.

    def words(self) -> list[str]:
        return [*self.program, *filter(None, [self.config]), *self.flags, *self.for_game]

    def has(self, *flags: str) -> bool:
        return any(flag_of(word) in flags for word in self.flags)

    def resumed(self) -> "TrainerCommand":
        """Never with --force, which deletes a run's curves."""
        kept, words = [], iter(self.flags)
        for word in words:
            if flag_of(word) == "--initialize-from":
                if "=" not in word:
                    next(words, None)
            elif flag_of(word) not in ("--force", "--resume"):
                kept.append(word)
        return self._replace(flags=(*kept, "--resume"))

    def to_paste(self, before: Sequence[str]) -> str:
        """With blanks for all that could be a secret."""
        return joined(blanked([*before, *self.words()]))


def trainer_command(command: Sequence[str]) -> TrainerCommand | None:
    """None for a script, unless it is given a YAML and a run id, and so seems to pass its arguments on."""
    cut = next((at for at, word in enumerate(command) if flag_of(word) == "--env-args"), len(command))
    words, for_game = tuple(command[:cut]), tuple(command[cut:])
    start = next((at + 1 for at, word in enumerate(words) if TRAINER.fullmatch(word) and " --" not in word), 0)
    yamls = (at for at in range(start, len(words)) if words[at].lower().endswith((".yaml", ".yml")))
    config = next((at for at in yamls if not words[at].startswith("-")), None)
    if not start:
        named = next((at for at, word in enumerate(words) if flag_of(word) == "--run-id"), None)
        if config is None or named is None:
            return None
        start = min(config, named)
    elif config is None and words[start:] and not words[start].startswith("-"):
        config = start
    flags = tuple(word for at, word in enumerate(words) if at >= start and at != config)
    return TrainerCommand(words[:start], None if config is None else words[config], flags, for_game)
