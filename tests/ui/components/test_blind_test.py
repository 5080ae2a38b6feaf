import pytest

from morphlab.morphing.presets import PRESETS
from morphlab.ui.components.blind_test import CONTROL_ROUND_INDICES, ROUND_COUNT, BlindTest


def create_round(test):
    return test.create_round("compact", (PRESETS["turbo"], PRESETS["dim-a"]), list("uvwxyz"))


def answer_all_rounds(seed, wrong_indices=()):
    test, rounds = BlindTest(seed=seed), []
    for index in range(ROUND_COUNT):
        rounds.append(create_round(test))
        test = test.record_answer(rounds[-1], [index, "AB"[rounds[-1].x_index ^ (index in wrong_indices)]])
    return test, rounds


def test_no_pair_recurs_and_x_is_unbiased():
    tests = [answer_all_rounds(seed)[1] for seed in range(50)]
    assert {len({item.subjects for item in rounds}) for rounds in tests} == {ROUND_COUNT}
    assert 0.42 < sum(item.x_index for rounds in tests for item in rounds) / (50 * ROUND_COUNT) < 0.58


@pytest.mark.parametrize(
    ("wrong_indices", "expected"),
    [
        ([1], "You can tell the two settings apart. 7 of 8 correct, p = 0.035. Easy control: 2 of 2."),
        ([1, 2], "No evidence that you can tell the two settings apart. 6 of 8 correct, p = 0.145. Easy control: 2"),
        ([1, 2, CONTROL_ROUND_INDICES[0]], "No conclusion: you missed an easy control. 6 of 8 correct, p = 0.145."),
    ],
)
def test_outcome_counts_the_control_rounds_apart(wrong_indices, expected):
    assert " ".join(answer_all_rounds(0, wrong_indices)[0].describe_outcome()).startswith(expected)


def test_repeated_invalid_or_late_answer_is_ignored():
    first_round = create_round(BlindTest())
    test = BlindTest().record_answer(first_round, [0, "A"])
    assert test.record_answer(create_round(test), [0, "A"]) == test.record_answer(create_round(test), "B") == test
    finished, rounds = answer_all_rounds(0)
    assert finished.record_answer(rounds[-1], [ROUND_COUNT, "A"]) == finished
