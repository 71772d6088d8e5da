import pytest

from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus


@pytest.fixture(scope="session")
def thesaurus():
    return Thesaurus.from_entries(
        [
            ConceptEntry("grain", "Grain", ("зерно",)),
            ConceptEntry("wheat", "Wheat", broader=("grain",)),
            ConceptEntry("bank", "Central bank", ("центральный банк",)),
        ]
    )
