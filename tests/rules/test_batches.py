"""Splitting a batch that fails."""

from hypothesis import given
from hypothesis import strategies as st

from mustered.rules.batches import MOST_IN_A_BATCH, passing_prefix


def searched(results, width):
    rounds = []

    def passes(lengths):
        rounds.append(list(lengths))
        return [results[length - 1] for length in lengths]

    return passing_prefix(len(results), width, passes), rounds


@given(st.lists(st.booleans(), min_size=1, max_size=MOST_IN_A_BATCH), st.integers(1, 8))
def test_what_lands_was_seen_to_pass_and_the_next_one_to_fail(results, width):
    length, rounds = searched(results, width)
    tried = [each for lengths in rounds for each in lengths]
    assert length == 0 or (length in tried and results[length - 1])
    assert length == len(results) or (length + 1 in tried and not results[length])
    assert len(tried) == len(set(tried))
    assert max(map(len, rounds)) <= width


def test_a_batch_that_passes_takes_one_check_and_a_culprit_among_sixteen_two_more_rounds():
    assert searched([True] * 16, 4) == (16, [[16]])
    for culprit in range(16):
        length, rounds = searched([n < culprit for n in range(16)], 4)
        assert (length, len(rounds) <= 3) == (culprit, True)
