import pytest

from treecli.api import capitalised, p_text, percent, shortened, spans, with_and


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1e-9, "0.001%"),
        (0.004, "0.4%"),
        (0.954, "95%"),
        (0.997, "99.7%"),
        (0.99999, "99.9%"),
        (1 - 1e-15, "100%"),
    ],
)
def test_only_none_and_all_are_0_and_100_percent(share, text):
    assert percent(share) == text


def test_p_values_lists_and_names():
    assert [p_text(0.00141), p_text(0), p_text(1e-4, 0.001)] == [
        "p = 0.0014",
        "p < 1e-10",
        "p < 0.001",
    ]
    assert [with_and("abc"[:count]) for count in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert capitalised("the ESS") == "The ESS"
    assert [shortened("abcdefgh", most) for most in (8, 7, 6)] == ["abcdefgh", "abc…fgh", "abc…gh"]


def test_spans_cover_a_range():
    assert spans(5, 2.5) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert (spans(2, 0), spans(0, 3)) == ([slice(0, 1), slice(1, 2)], [])
