from corpus.models import Document, Label, Topic
from corpus.selectors.snapshots import Snapshot, get_document_set
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.topics import create_topic
from corpus.services.withdrawal import set_document_withdrawn, withdraw_import
from tests.support.factories import NEWS, get_document, get_topic, import_rows


def get_nonzero_pairs(snapshot, matrix):
    rows, columns = matrix.nonzero()
    return set(zip(snapshot.document_set.ids[rows].tolist(), snapshot.topic_ids[columns].tolist(), strict=True))


def test_a_snapshot_matches_the_database_rows(collection, assessor):
    grain, ships, money = (get_topic(collection, name).pk for name in ("Grain", "Ships", "Money"))
    Topic.objects.filter(pk=ships).update(parent=money)
    extra_rows = [NEWS[0] | {"text": "Rye"}, {"id": "blank", "text": "Rain"}, {"text": "Sails", "labels": ["Ships"]}]
    import_rows(collection, extra_rows, replace_text=True, main_topic_first=True)
    spurious, withdrawn = get_document(collection, "spurious"), get_document(collection, "ships-1")
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(spurious.pk, {grain: False, money: True}), LabelUpdate(withdrawn.pk, {ships: True})],
    )
    set_document_withdrawn(withdrawn, True)

    snapshot = Snapshot.from_collection(collection)
    documents = list(Document.objects.in_use(collection).order_by("pk"))
    assert snapshot.document_set.ids.tolist() == [document.pk for document in documents]
    assert snapshot.document_set.content_ids.tolist() == [document.content_id for document in documents]
    assert snapshot.document_set.is_train.tolist() == [document.split == "train" for document in documents]
    assert snapshot.document_set.groups.tolist() == [
        int(document.content.fingerprint[-15:], 16) for document in documents
    ]
    assert snapshot.labelled.tolist() == [document.key != "blank" for document in documents]
    assert [snapshot.topic_ids[column] if column >= 0 else None for column in snapshot.main_columns] == [
        document.main_topic_id for document in documents
    ]
    assert snapshot.parent_columns.tolist() == [-1, 2, -1]
    assert get_nonzero_pairs(snapshot, snapshot.labels) == set(
        Label.objects.exclude(document=withdrawn).values_list("document", "topic")
    )
    assert get_nonzero_pairs(snapshot, snapshot.verified) == {(spurious.pk, grain), (spurious.pk, money)}


def test_a_document_set_lists_only_the_segments_of_its_documents(collection):
    before = get_document_set(collection).segment_ids
    withdraw_import(import_rows(collection, [{"text": "Rain"}]))
    collection.refresh_from_db()
    assert get_document_set(collection).segment_ids == before


def test_an_empty_collection_has_an_empty_snapshot(empty):
    assert Snapshot.from_collection(empty).labels.shape == (0, 0)
    create_topic(empty, "Grain")
    snapshot = Snapshot.from_arrays(Snapshot.from_collection(empty).to_arrays())
    assert (snapshot.verified.shape, len(snapshot.document_set.index)) == ((0, 1), 0)
