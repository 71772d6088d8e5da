"""The test news with metadata."""

from tests.support.factories import NEWS

DESKS = ("London", "New York", "Москва")
UNLABELLED_ROWS = [
    {"id": f"new-{index}", "text": text}
    for index, text in enumerate(["Farmers harvest barley.", "The vessel left port.", "A bank loan."] * 2 + ["Wheat."])
]
NEWS_WITH_METADATA = [
    row
    | {"desk": DESKS[index % 3], "date": f"2020-{index % 12 + 1:02}-15", "pages": index, "tags": ["a", f"t{index % 2}"]}
    for index, row in enumerate([*NEWS, *UNLABELLED_ROWS])
]


def list_desk_keys(desk):
    return [row["id"] for row in NEWS_WITH_METADATA if row["desk"] == desk]
