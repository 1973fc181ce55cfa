"""The options that commands share."""

import click

ENDLESS = "endless"

paths = click.argument("paths", nargs=-1, metavar="[PATH]...")
config = click.option("--config", metavar="FILE", help="The config file, in place of the one that `init` writes.")
state_dir = click.option("--state-dir", metavar="DIR", help="Where the monitor keeps its state.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
notify = click.option("--notify", multiple=True, metavar="URL", help="An Apprise URL to alert. Can be repeated.")
stall_after = click.option(
    "--stall-after", metavar="TIME", help="The silence that is a stall, such as 10m. By default, by each run's rhythm."
)
poll = click.option("--poll", metavar="TIME", help="Scan the files this often, such as 5s, and use no file events.")
verbose = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, given: given and context.meta.update(verbose=True),
    help="Say why each event is sent or not, and show a traceback with an error.",
)


def is_verbose() -> bool:
    return "verbose" in click.get_current_context().meta


def runs_until_interrupted() -> None:
    """Mark the command as one that Ctrl+C ends, so that it then exits with 0."""
    click.get_current_context().meta[ENDLESS] = True


class WithTrainer(click.Command):
    """A command that keeps what follows `--` apart from its own arguments, which click alone does not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["trainer"] = args[cut + 1 :]
        return super().parse_args(ctx, args[:cut])


def trainer_words() -> list[str]:
    """Give what followed `--`."""
    return list(click.get_current_context().meta["trainer"])
