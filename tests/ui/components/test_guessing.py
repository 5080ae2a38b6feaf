from morphlab.ui.components.guessing import Tally


def test_tally_states_probability_of_guessing_as_well():
    assert str(Tally(correct_count=9, round_count=10)) == "9 of 10 correct. Guessing does as well 1.1% of the time."
    assert "100.0%" in str(Tally(round_count=4))
