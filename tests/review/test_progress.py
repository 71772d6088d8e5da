from datetime import timedelta

from django.db.models import F

from corpus.models import Action
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from review.selectors.progress import get_progress_by_user, get_progress_today
from tests.support.factories import get_document, get_topic, import_rows


def decide_grain(collection, user, key, is_present, **options):
    update = LabelUpdate(get_document(collection, key).pk, {get_topic(collection, "Grain").pk: is_present})
    return record_decisions(collection, user, [update], **options)


def get_progress_counts(collection, **filters):
    return [
        (progress.username, progress.decided_count, progress.corrected_count)
        for progress in get_progress_by_user(collection, **filters).values()
    ]


def test_progress_counts_decisions_that_are_not_undone(collection, assessor, colleague):
    assert get_progress_counts(collection) == []
    correction = decide_grain(collection, assessor, "missing", True)
    decide_grain(collection, assessor, "missing", True)
    assert get_progress_counts(collection) == [("assessor", 1, 1)]
    decide_grain(collection, colleague, "grain-0", True)
    decide_grain(collection, colleague, "spurious", False, kind=Action.Kind.SECOND_OPINION)
    decide_grain(collection, colleague, "grain-1", False, kind=Action.Kind.AUDIT)
    undo_action(decide_grain(collection, colleague, "grain-2", False), colleague)
    undo_action(correction, assessor)
    assert get_progress_counts(collection) == [("colleague", 2, 0), ("assessor", 1, 0)]


def test_todays_progress_excludes_earlier_days(collection, assessor, colleague):
    decide_grain(collection, assessor, "missing", True)
    Action.objects.update(at=F("at") - timedelta(days=1))
    latest = decide_grain(collection, assessor, "grain-0", True)
    decide_grain(collection, colleague, "spurious", False)
    assert get_progress_counts(collection, user=assessor, today=True) == [("assessor", 1, 0)]
    assert get_progress_counts(collection) == [("assessor", 2, 1), ("colleague", 1, 1)]
    assert get_progress_by_user(collection)["assessor"].last_action_at == Action.objects.get(pk=latest.pk).at


def test_labelling_an_unlabelled_document_is_no_correction(collection, assessor):
    import_rows(collection, [{"id": "new", "text": "Wheat and barley."}])
    decide_grain(collection, assessor, "new", True)
    decide_grain(collection, assessor, "missing", True)
    assert get_progress_counts(collection) == get_progress_counts(collection, today=True) == [("assessor", 2, 1)]
    today = get_progress_today(collection, assessor)
    assert (today.decided_count, today.corrected_count) == (2, 1)
