"""What a destination gets of the time before it was added."""

from support.post import Post, table
from support.training import rising

from mlagents_monitor.store import Journal
from mlagents_monitor.tracking.events import Event


def test_a_new_one_gets_nothing_old_and_the_other_misses_nothing(unstarted, hook):
    old, new = table(hook.url, "old", events=["ended_early"]), table(hook.url + "2", "new", events=["ended_early"])
    post, clock = Post(unstarted, old), unstarted.clock
    unstarted.trainer("unwatched").launch().train(rising(5)).exit()
    Journal(unstarted.database).append(
        Event("ended_early", clock.now, "by-run", f"{unstarted.results}/by-run", ""), [], clock.now
    )
    clock.advance(600)
    post.start(old + new)
    unstarted.trainer("later").launch().train(rising(5)).exit()
    post.deliver()
    told = {
        e.event.run: [d.destination for d in e.deliveries] for e in Journal(unstarted.database).after(0) if e.deliveries
    }
    assert told == {"by-run": ["old"], "unwatched": ["old"], "later": ["new", "old"]}


def test_alerts_that_waited_for_a_name_go_out_when_it_is_back(unstarted, hook):
    hook.status, config = 503, table(hook.url, events=["ended_early"])
    post = Post(unstarted, config)
    unstarted.trainer().launch().train(rising(5)).exit()
    post.deliver()
    post.start("")
    hook.status = 200
    unstarted.clock.advance(600)
    post.start(config)
    assert len(hook.about("ended early")) == 1
