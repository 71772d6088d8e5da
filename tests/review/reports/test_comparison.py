import pytest

from classify.methods.registry import get_run_methods
from corpus.metrics import ConfusionCounts
from corpus.models import Run
from corpus.selectors.runs import get_run_snapshot
from corpus.services.collections import create_collection, delete_collection
from corpus.services.decisions import undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import set_document_withdrawn
from review.models import Audit, AuditItem, HeldOut, Prediction
from review.reports.comparison import CONDITIONS, compare_with_baseline
from review.selectors.metrics import get_run_metrics
from review.services.audits import assign_audit_item, record_audit_answer, start_audit
from review.services.baseline import ensure_baseline
from review.services.training import request_retraining
from rubricator.jobs import queue
from tests.support.factories import NEWS, get_document, get_topic, import_rows, run_queued_steps, train_collection

LOANS = [
    {"id": f"loan-{number}", "text": f"The bank gave credit and a loan at {number} interest.", "labels": labels}
    for number, labels in enumerate([["Ships"], ["Money"]])
]

METHODS = [method.name for method in get_run_methods(None)]


@pytest.fixture
def collection(empty):
    """The held-out document loan-0 is about money, but labelled Ships."""
    import_rows(empty, [*NEWS, LOANS[0] | {"split": "test"}])
    return empty


def get_comparison(collection):
    collection.refresh_from_db()
    return compare_with_baseline(collection)


def get_outcomes(collection, name, method="svm"):
    counts = get_comparison(collection).counts
    return [
        counts.outcomes.get((method, condition), {}).get(get_topic(collection, name).pk) for condition in CONDITIONS
    ]


def get_run_outcomes(run, condition):
    """The run's stored test counts, in the format of `ComparisonCounts.outcomes`."""
    metrics = get_run_metrics(run)
    return {
        (method, condition): {topic_id: metrics[topic_id][method].test for topic_id in metrics} for method in METHODS
    }


def train_baseline(collection):
    run = ensure_baseline(collection, None)
    run_queued_steps()
    return Run.objects.get(pk=run.pk)


def test_a_run_without_decisions_is_the_baseline_and_is_evaluated_on_later_corrections(trained, record_decision):
    record_decision("loan-0", Ships=False, Money=True)
    assert (get_comparison(trained).baseline, get_comparison(trained).run) == (trained.current_run, None)
    assert get_outcomes(trained, "Money") == [ConfusionCounts(4, 1, 0), ConfusionCounts(5, 0, 0), None]
    assert get_outcomes(trained, "Ships") == [ConfusionCounts(4, 0, 1), ConfusionCounts(4, 0, 0), None]


@pytest.mark.parametrize("cross_validated", [False, True])
def test_every_methods_counts_equal_those_that_the_two_runs_stored(collection, record_decision, cross_validated):
    collection.save_fields(train_on_everything=cross_validated)
    first = train_collection(collection)
    record_decision("loan-0", Ships=False, Money=True)
    record_decision("missing", Grain=True)
    second, counts = train_collection(collection), get_comparison(collection).counts
    expected = get_run_outcomes(first, "source") | get_run_outcomes(second, "corrected")
    assert {key: counts.outcomes[key] for key in expected} == expected
    assert (counts.held_out_count, counts.corrected_held_out_count) == ((63, 2) if cross_validated else (13, 1))


def test_the_baseline_survives_pruning_and_superseded_runs_keep_no_predictions(trained, record_decision):
    first = trained.current_run
    record_decision("loan-0", Ships=False, Money=True)
    later = [train_collection(trained) for _ in range(3)]
    assert not first.blobs.exists()
    assert get_outcomes(trained, "Money") == [
        ConfusionCounts(4, 1, 0),
        ConfusionCounts(5, 0, 0),
        ConfusionCounts(5, 0, 0),
    ]
    assert set(Run.objects.filter(predictions__isnull=False)) == {first, *later[1:]}


@pytest.mark.parametrize("cross_validated", [False, True])
def test_a_baseline_trained_late_equals_a_run_on_an_untouched_copy(collection, record_decision, cross_validated):
    copy = create_collection("Copy")
    import_rows(copy, [*NEWS, LOANS[0] | {"split": "test"}])
    for target in (collection, copy):
        target.save_fields(train_on_everything=cross_validated)
    record_decision(" ".join(f"ships-{number}" for number in range(16)), Ships=False, Grain=True)
    run, untouched_run = train_collection(collection), train_collection(copy)
    assert get_comparison(collection).lacks_baseline
    assert get_outcomes(collection, "Ships")[0] is None

    late_baseline = train_baseline(collection)
    assert (get_comparison(collection).baseline, collection.current_run) == (late_baseline, run)
    assert not late_baseline.blobs.exists()
    for method in METHODS:
        assert (
            get_outcomes(collection, "Ships", method)[0]
            == get_run_metrics(untouched_run)[get_topic(copy, "Ships").pk][method].test
        )
    [ships] = [row for row in get_comparison(collection).list_topic_comparisons() if row.topic.name == "Ships"]
    assert ships.before.text == untouched_run.formulas.get(topic__name="Ships").text != ships.after.text


def test_decisions_undone_before_a_run_leave_it_a_baseline(collection, record_decision, assessor):
    undo_action(record_decision("missing", Grain=True), assessor)
    assert train_collection(collection) == get_comparison(collection).baseline


CHANGES = {
    "import": lambda target: import_rows(target, [LOANS[1] | {"split": "test"}]),
    "withdrawal": lambda target: set_document_withdrawn(get_document(target, "money-0"), True),
    "relabelling": lambda target: import_rows(target, [NEWS[0] | {"labels": ["Money"]}], update_labels=True),
    "merge": lambda target: merge_topics(get_topic(target, "Grain"), get_topic(target, "Ships"), None),
    "split": lambda target: target.save_fields(train_on_everything=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_run_that_differs_by_more_than_decisions_needs_a_new_baseline(trained, record_decision, change):
    record_decision("missing", Grain=True)
    CHANGES[change](trained)
    assert get_comparison(trained).baseline == trained.current_run
    train_collection(trained)
    assert get_comparison(trained).lacks_baseline
    assert train_baseline(trained) == get_comparison(trained).baseline


def test_a_baseline_has_the_settings_of_the_current_run(trained, record_decision):
    record_decision("missing", Grain=True)
    train_collection(trained, formula={"learner": "paper"})
    assert get_comparison(trained).lacks_baseline
    assert train_baseline(trained).settings["formula"]["learner"] == "paper"


def test_a_baseline_trains_on_the_source_labels_as_of_the_current_run(collection, record_decision):
    import_rows(collection, [NEWS[0] | {"labels": ["Money"]}], update_labels=True)
    import_rows(collection, [{"id": "new", "text": "Barley harvest.", "split": "train"}])
    record_decision("missing new", Grain=True)
    run = train_collection(collection)
    import_rows(collection, [NEWS[1] | {"labels": ["Money"]}, LOANS[1] | {"split": "train"}], update_labels=True)
    late_baseline = train_baseline(collection)
    assert dict(late_baseline.formulas.values_list("topic__name", "positive_count")) == {
        "Grain": 16,
        "Money": 18,
        "Ships": 16,
    }
    assert late_baseline.train_size == get_run_snapshot(run).train.sum() - 1


def test_documents_imported_or_withdrawn_since_the_run_are_not_measured(trained):
    import_rows(trained, [LOANS[1] | {"split": "test"}])
    set_document_withdrawn(get_document(trained, "loan-0"), True)
    assert get_outcomes(trained, "Money") == [ConfusionCounts(4, 0, 0), ConfusionCounts(4, 0, 0), None]


def test_predictions_follow_a_merge_made_since_the_run(trained):
    merge_topics(get_topic(trained, "Money"), get_topic(trained, "Ships"), None)
    assert get_outcomes(trained, "Ships") == [ConfusionCounts(9, 0, 0), ConfusionCounts(9, 0, 0), None]


def test_ensure_baseline_is_idempotent_and_does_not_block_retraining(collection, record_decision):
    record_decision("missing", Grain=True)
    train_collection(collection)
    first = ensure_baseline(collection, None)
    assert ensure_baseline(collection, None) == first
    assert request_retraining(collection, None) != first
    run_queued_steps()
    assert get_comparison(collection).baseline == first == ensure_baseline(collection, None)


def test_a_cancelled_baseline_is_not_used(collection, record_decision):
    record_decision("missing", Grain=True)
    train_collection(collection)
    queue.cancel_job(ensure_baseline(collection, None).job_id)
    run_queued_steps()
    assert get_comparison(collection).lacks_baseline


def test_deleting_the_collection_removes_predictions_and_audits(trained, editor):
    item = assign_audit_item(start_audit(trained, editor, 3), editor)
    record_audit_answer(item, editor, [], str(item.document.content_id))
    models = (HeldOut, Prediction, Audit, AuditItem)
    assert all(model.objects.exists() for model in models)
    delete_collection(trained)
    run_queued_steps()
    assert not any(model.objects.exists() for model in models)
