"""Couriers as the daemon makes them, stepped by the test's clock. Apprise runs in this process, which is quicker."""

from msgspec import structs

from mlagents_monitor.alerts import sender
from mlagents_monitor.alerts.transport import SENT, Transport
from mlagents_monitor.config import destinations, load
from mlagents_monitor.monitor.daemon import courier_for
from mlagents_monitor.monitor.tasks import Context
from mlagents_monitor.store import Journal, Mutes, Outbox


class InProcess(Transport):
    def attempt(self, destination, message):
        shown = message if destination.chart else structs.replace(message, chart=None, panels=[])
        return sender.attempt(destination.url, shown)


class Inbox(Transport):
    """Keeps the messages with their times, and sends none."""

    def __init__(self, clock):
        super().__init__()
        self.clock, self.messages = clock, []

    def attempt(self, destination, message):
        self.messages.append((self.clock.now, message))
        return SENT


class Post:
    def __init__(self, watcher, config, transport=InProcess):
        self.watcher, self._transport = watcher, transport
        self.start(config)

    def start(self, config=None):
        """Or restart."""
        watcher = self.watcher
        if config is not None:
            (watcher.folder / "config.toml").write_text(config, "utf-8")
            watcher.destinations[:] = destinations(load(str(watcher.folder / "config.toml")))
        watcher.start(config)
        context = Context(watcher.settings, watcher.destinations, watcher.database, watcher.monitor)
        self.couriers = [
            courier_for(d, context, watcher.keeper.confirm, self._transport()) for d in watcher.destinations
        ]
        self.mutes = Mutes(watcher.database)
        self.deliver()

    def deliver(self, after=0):
        self.watcher.look(after)
        for courier in self.couriers:
            while courier.step(self.watcher.clock.now) == 0:
                pass

    def wait(self, seconds, every):
        for _ in range(round(seconds / every)):
            self.deliver(after=every)

    def states(self):
        entries = Journal(self.watcher.database).after(0)
        return [(e.event.run, e.event.event, delivery.state) for e in entries for delivery in e.deliveries]

    def unsent(self):
        return Outbox(self.watcher.database).unsent()


def table(url, name="hook", **keys):
    """A [[destination]]. It has no chart unless that is asked for, since drawing takes time."""
    keys = {"name": name, "url": url, "chart": False} | keys
    lines = (f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}" for key, value in keys.items())
    return "\n".join(["[[destination]]", *lines, ""])


def titles(hook):
    return [message["title"] for message in hook.messages]
