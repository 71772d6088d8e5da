import numpy as np
import pytest

from corpus.text.index import TokenIndex
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus

CEREALS = [f"cereal{number}" for number in range(30)]


@pytest.fixture(scope="session")
def thesaurus():
    return Thesaurus.from_entries(
        [ConceptEntry("cereals", "Cereals", tuple(CEREALS), ()), ConceptEntry("fuel", "Fuel oil", ("oil",), ())]
    )


@pytest.fixture(scope="session")
def collection():
    """Random titles and texts, and three topics with known rules: (index, labels)."""
    random = np.random.default_rng(0)
    words = ["oil", "crude", "palm", "barrel", "bank", "the", "said", "1987", *(f"w{number}" for number in range(40))]
    documents, labels = [], []
    for _ in range(900):
        title, text = random.choice(words, 2).tolist(), random.choice(words, random.integers(0, 16)).tolist()
        has_cereal = random.random() < 0.1
        if has_cereal:
            title.append(random.choice(CEREALS))
        held = {*title, *text}
        documents.append((" ".join(title), " ".join(text)))
        labels.append(
            [bool(held & {"oil", "crude"}) and "barrel" in held and "palm" not in held, "bank" in title, has_cereal]
        )
    return TokenIndex.from_documents(documents), np.array(labels)
