import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.command import idle_process, linux_only, wait_for

from mlagents_monitor.store import Claims, Database, Journal
from mlagents_monitor.store.database import set_aside
from mlagents_monitor.tracking.events import Event

HOLDER = """
import pathlib, sys, time
from mlagents_monitor.store import Claims, Database
claims = Claims(Database(pathlib.Path(sys.argv[1]), print))
print(claims.take("work", 1.0), flush=True)
time.sleep(300)
"""


@pytest.fixture
def join(tmp_path):
    opened = []
    yield lambda: opened.append(Database(tmp_path, set_aside)) or Claims(opened[-1])
    for database in opened:
        database.close()


@pytest.fixture
def holder(tmp_path):
    process = idle_process([sys.executable, "-c", HOLDER, str(tmp_path)])
    yield process
    process.kill()
    process.wait()


def test_a_claim_lapses_when_its_process_is_killed(holder, join):
    claims = join()
    assert not claims.take("work", 2.0)
    assert claims.get("work").state == "held"
    holder.kill()
    wait_for(lambda: claims.get("work").state == "lapsed")
    assert claims.take("work", 3.0)


@linux_only("Windows has no Ctrl+Z")
def test_a_suspended_process_holds_nothing_up(holder, join):
    holder.send_signal(signal.SIGSTOP)
    wait_for(lambda: psutil.Process(holder.pid).status() == "stopped")
    assert join().take("work", 2.0)


def test_a_higher_rank_takes_over_and_the_first_holder_can_see_that(join):
    first, second = join(), join()
    assert [first.take("work", 1), second.take("work", 2), second.take("work", 3, rank=1)] == [True, False, True]
    assert (first.holds("work"), first.take("work", 4), second.holds("work")) == (False, False, True)


def test_of_many_that_try_at_once_one_gets_each_piece(join):
    def work(claims):
        return [(claims.take(f"take {n}", 1), claims.once(f"once {n}", 1)) for n in range(50)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [join() for _ in range(4)]))
    assert {tuple(map(sum, zip(*tries, strict=True))) for tries in zip(*results, strict=True)} == {(1, 1)}


def test_work_that_is_done_is_not_taken_again_until_it_is_pruned(join):
    claims = join()
    claims.finish("send a", 10, note={"by": "x"})
    assert claims.take("send b", 10)
    assert not claims.take("send a", 11)
    assert claims.get("send a").read(dict) == {"by": "x"}
    claims.prune("send ", before=20)
    assert [claim.work for claim in claims.starting_with("send ")] == ["send b"]


def test_an_event_that_two_processes_find_is_in_the_journal_once(join):
    event = Event("stalled", 1.0, "run", "/run", "launch")
    for name in ("phone", "mail", "phone"):
        (journal := Journal(join().database)).append(event, [name], 2.0)
    [entry] = journal.after(0)
    assert [delivery.destination for delivery in entry.deliveries] == ["mail", "phone"]
