"""Documents about a topic that `NEWS` lacks. Every fourth is unlabelled, and the others have the label Money."""

from random import Random

_WORDS = ["arabica", "robusta", "roasters", "beans", "growers"]
_FILLER_WORDS = ["week", "report", "region", "official", "plan", "spring"]


def _generate_rows():
    rng = Random(0)
    for index in range(28):
        words = ["coffee", *rng.sample(_WORDS, 3), *rng.sample(_FILLER_WORDS, 2)]
        row = {"id": f"coffee-{index}", "title": f"Brief {index}", "text": f"The {' and the '.join(words)}."}
        yield row | {"labels": ["Money"], "split": "train"} if index % 4 else row


COFFEE_ROWS = list(_generate_rows())
