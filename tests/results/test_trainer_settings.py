import pytest

from mlagents_monitor.results.event_file import parse_settings

TEXT = (
    b"\ttrainer_type:\tppo\n\thyperparameters:\t\n\t  learning_rate:\t1e-05\n"
    b"\tnetwork_settings:\t\n\t  normalize:\tTrue"
    b"\n\t  memory:\t\n\t    memory_size:\t128\n\treward_signals:\t\n\t  extrinsic:\t\n\t    gamma:\t0.99\n"
    b"\t    network_settings:\t\n\t      hidden_units:\t128\n\tinit_path:\tNone\n\tmax_steps:\t5.0e5"
)
TABLE = (
    *(b"trainer_type", b"ppo", b"hyperparameters", b"{'learning_rate': 1e-05}"),
    *(b"network_settings", b"{'normalize': True, 'memory': {'memory_size': 128}}"),
    *(b"reward_signals", b"{'extrinsic': {'gamma': 0.99}}", b"init_path", b"None", b"max_steps", b"500000"),
)


@pytest.mark.parametrize("cells", [[TEXT], TABLE])
def test_the_text_of_today_and_the_table_of_old_releases_give_the_same(cells):
    assert parse_settings(tuple(cells)) == {
        "trainer_type": "ppo",
        "learning_rate": 1e-5,
        "normalize": True,
        "memory.memory_size": 128,
        "extrinsic.gamma": 0.99,
        "max_steps": 500_000,
    }


def test_what_cannot_be_parsed_stays_text():
    cells = (b"a", b"{<Enum.X: 1>: 2}", b"b", b"nan", b"c", b"\xff", b"odd")
    assert parse_settings(tuple(cells)) == {"a": "{<Enum.X: 1>: 2}", "b": "nan", "c": "\ufffd"}
