from corpus.services.decisions import undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import set_document_withdrawn, withdraw_import
from review.reports.comparison import compare_with_baseline
from tests.review.test_exports import export_rows
from tests.support.factories import NEWS, get_document, get_topic, import_rows


def get_corrections(collection):
    """(source labels, added, removed, confirmed), by topic name."""
    collection.refresh_from_db()
    return {
        row.topic.name: tuple(row.corrections) for row in compare_with_baseline(collection).list_topic_comparisons()
    }


def test_labels_added_removed_and_confirmed_are_counted_by_topic(collection, record_decision):
    record_decision("missing", Grain=True)
    record_decision("spurious", Grain=False, Money=True, Ships=False)
    assert get_corrections(collection) == {"Grain": (21, 1, 1, 0), "Money": (21, 0, 0, 1), "Ships": (20, 0, 0, 0)}
    assert compare_with_baseline(collection).counts.corrected_document_count == 2


def test_an_undone_or_reversed_change_is_not_a_correction(collection, record_decision, assessor, colleague):
    undo_action(record_decision("missing", Grain=True), assessor)
    record_decision("ships-1", Ships=False)
    record_decision("ships-1", colleague, Ships=True)
    assert (get_corrections(collection)["Grain"], get_corrections(collection)["Ships"]) == (
        (21, 0, 0, 0),
        (20, 0, 0, 1),
    )


def test_an_imported_change_is_a_source_label_until_it_is_withdrawn(collection, record_decision):
    record_decision("grain-0", Money=True)
    imported = import_rows(collection, [row | {"labels": ["Ships"]} for row in NEWS[:2]], update_labels=True)
    assert get_corrections(collection) == {"Grain": (19, 0, 0, 0), "Money": (21, 1, 0, 0), "Ships": (22, 0, 0, 0)}
    record_decision("grain-1", Ships=False)
    assert get_corrections(collection)["Ships"] == (22, 0, 1, 0)
    withdraw_import(imported)
    assert get_corrections(collection) == {"Grain": (21, 0, 0, 0), "Money": (21, 1, 0, 0), "Ships": (20, 0, 0, 0)}


def test_source_labels_are_mapped_through_merges(collection, record_decision, editor):
    record_decision("grain-0", Grain=False, Ships=True)
    record_decision("missing", Grain=True)
    merge_topics(get_topic(collection, "Grain"), get_topic(collection, "Ships"), editor)
    assert get_corrections(collection) == {"Ships": (41, 1, 0, 1), "Money": (21, 0, 0, 0)}


def test_labelling_an_unlabelled_document_is_counted_separately(collection, record_decision):
    import_rows(collection, [{"id": "new", "text": "Barley harvest."}])
    record_decision("new", Grain=True)
    assert get_corrections(collection)["Grain"] == (21, 0, 0, 0)
    assert compare_with_baseline(collection).counts.newly_labelled_count == 1


def test_withdrawn_documents_do_not_count(collection, record_decision):
    record_decision("spurious", Grain=False)
    assert get_corrections(collection)["Grain"] == (21, 0, 1, 0)
    set_document_withdrawn(get_document(collection, "spurious"), True)
    assert get_corrections(collection)["Grain"] == (20, 0, 0, 0)


def test_a_correction_stays_one_however_often_the_export_is_imported(collection, record_decision):
    record_decision("missing", Grain=True)
    for _ in range(2):
        import_rows(collection, export_rows(collection), update_labels=True)
    assert get_corrections(collection)["Grain"] == (21, 1, 0, 0)
