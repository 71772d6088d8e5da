"""What Enter does to the labels if it is pressed on every suspect without reading.

    RUBRICATOR_DATA=... python -m tests.benchmarks.default_ticks COLLECTION ERRORS.jsonl.gz

COLLECTION is trained and not yet reviewed. ERRORS has each document's `id` and `true_labels`. Nothing is written.
"""

import sys
from collections import Counter
from itertools import batched

from rubricator import startup
from tests.benchmarks.corpora import read_rows
lazy from corpus.models import Document
lazy from corpus.selectors.collections import get_collection_by_name
lazy from review.selectors.suspects import iter_suspects, list_open_changes


def count_outcomes(collection, true_labels):
    outcomes = Counter()
    for document_ids in batched((suspect.document_id for suspect in iter_suspects(collection)), 500):
        changes = list_open_changes(collection, document_ids)
        for document in Document.objects.filter(pk__in=document_ids).prefetch_related("labels__topic"):
            before, expected = {topic.name for topic in document.topics}, set(true_labels[document.key])
            after = before ^ {change.topic.name for change in changes[document.pk] if change.is_default}
            if after != before:
                outcomes[
                    "corrected" if after == expected else "made wrong" if before == expected else "still wrong"
                ] += 1
                outcomes["left with no topic"] += not after
    return outcomes


if __name__ == "__main__":
    startup.initialize_process()
    name, errors_path = sys.argv[1:]
    true_labels = {row["id"]: row["true_labels"] for row in read_rows(errors_path)}
    for outcome, count in sorted(count_outcomes(get_collection_by_name(name), true_labels).items()):
        print(f"{outcome}: {count}")
