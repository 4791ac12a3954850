import pytest

from evalkit.summaries.numbers import compare_quantities, respell
from evalkit.text.quantities import quantities

SOURCE = "上月到货1.2万箱，三成走铁路。抽检40箱，31箱合格，9箱破损。交期为两周，3月5日付款。"


def statuses(statement, source=SOURCE):
    known = quantities(source)
    return [comparison.status for comparison in compare_quantities(statement, source, known, known)]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("到货12,000箱，30%走铁路", ["equal", "equal"]),
        ("交期为14天", ["equal"]),
        ("到货12,600箱", ["misplaced"]),
        ("退回700箱", ["absent"]),
        ("3月6日付款", ["equal", "misplaced"]),
        ("合格的比破损的多22箱", ["derived"]),
        ("合格率77.5%", ["derived"]),
        ("约1.3万箱到货", ["derived"]),
        ("9箱合格，31箱破损", ["misplaced", "misplaced"]),
        ("破损9箱，合格31箱", ["equal", "equal"]),
    ],
)
def test_status(statement, expected):
    assert statuses(statement) == expected


def test_swapped_counts_in_english():
    source = "Of 40 crates, 31 passed and nine failed."
    assert statuses("Nine passed and 31 failed.", source) == ["misplaced", "misplaced"]


def test_respelling_changes_only_equal_values():
    assert (
        respell("到货12,000箱，30%走铁路，40%走公路", SOURCE, quantities(SOURCE))
        == "到货1.2万箱，三成走铁路，40%走公路"
    )


@pytest.mark.parametrize(
    "statement", ["Of the 40 steel crates, 31 passed.", "31 steel crates passed and nine failed."]
)
def test_moving_the_subject_misplaces_nothing(statement):
    assert statuses(statement, "The clerk counted the depot's 40 steel crates: 31 passed and 9 failed.") == [
        "equal",
        "equal",
    ]
    assert statuses("31 steel crates passed.", "Of 40 steel crates, 31 passed.") == ["equal"]
