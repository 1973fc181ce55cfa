import pytest


@pytest.mark.parametrize(
    ("before", "max_steps", "summaries"),
    [([], 10**6, 10), ([], 10_000, 5), ([1], 10**6, 15), ([None] * 6 + [1], 10**6, 24)],
)
def test_it_is_told_once_and_later_where_episodes_were_rare_before(feeder, before, max_steps, summaries):
    run = feeder(max_steps=max_steps).train(before + [None] * 60)
    assert [event.details.get("summaries") for event in run.of("no_episodes")] == [summaries]


def test_skimming_counts_summaries_that_have_neither_a_reward_nor_the_entropy(feeder):
    alone = {"Policy/Entropy": None, "Policy/Extrinsic Value Estimate": 0.5}
    assert feeder().train([1, 1, None, None, None], alone).behavior.dry_spell.summaries == 3
