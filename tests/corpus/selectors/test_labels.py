from random import Random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus.label_pairs import LabelPairs
from corpus.models import Document, Label, Topic, Verification
from corpus.selectors.labels import get_current_labels
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import set_document_withdrawn
from tests.support.factories import get_document, get_topic, import_rows

PAIR_SETS = st.sets(st.tuples(st.sampled_from([1, 2, 3, 2**35]), st.integers(1, 3)))


def convert_to_set(pairs):
    assert (np.diff(pairs.keys) > 0).all()
    return set(zip(pairs.document_ids.tolist(), pairs.topic_ids.tolist(), strict=True))


@given(PAIR_SETS, PAIR_SETS)
def test_pairs_behave_as_sets(left_set, right_set):
    left, right = LabelPairs.from_ids([*left_set, *left_set]), LabelPairs.from_ids(right_set)
    assert list(map(convert_to_set, [left & right, left | right, left - right])) == [
        left_set & right_set,
        left_set | right_set,
        left_set - right_set,
    ]
    assert convert_to_set(left.map_topics({1: 3})) == {
        (document, 3 if topic == 1 else topic) for document, topic in left_set
    }
    assert left.get_document_ids(2).tolist() == sorted(document for document, topic in left_set if topic == 2)
    assert left.counts_by_topic[2] == len(left.get_document_ids(2))


def assert_matches_database(collection):
    collection.refresh_from_db()
    current_labels, documents = get_current_labels(collection), Document.objects.in_use(collection)
    for pairs, model in ((current_labels.labels, Label), (current_labels.verified, Verification)):
        assert convert_to_set(pairs) == set(
            model.objects.filter(document__in=documents).values_list("document", "topic")
        )
    assert set(current_labels.document_set.ids[current_labels.labelled]) == set(
        documents.filter(labelled=True).values_list("pk", flat=True)
    )


def test_cached_labels_match_the_database_after_every_kind_of_change(collection, assessor):
    import_rows(collection, [{"id": f"blank-{index}", "text": f"Blank {index}"} for index in range(3)])
    rng, actions = Random(0), []
    documents = [get_document(collection, key).pk for key in ("missing", "spurious", "blank-0", "blank-1")]
    topics = list(Topic.objects.values_list("pk", flat=True))
    for _ in range(30):
        assert_matches_database(collection)
        for _ in range(rng.randint(1, 3)):
            update = LabelUpdate(rng.choice(documents), {rng.choice(topics): rng.random() < 0.5})
            actions.append(record_decisions(collection, assessor, [update]))
            undo_action(rng.choice(actions), assessor)
    for change in (
        lambda: merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Grain"), None),
        lambda: set_document_withdrawn(get_document(collection, "spurious"), True),
        lambda: [undo_action(action, assessor) for action in actions],
        lambda: import_rows(collection, [{"id": "blank-2", "text": "Blank 2", "labels": ["New"]}], update_labels=True),
    ):
        change()
        assert_matches_database(collection)
