import pytest
from django.urls import reverse

from corpus.models import Action, Document, Quality, StoredLabelPlan
from corpus.selectors.labels import get_current_labels
from corpus.selectors.runs import get_run_snapshot
from corpus.services.decisions import record_decisions
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import set_document_withdrawn
from review.acceptance_sampling import compute_lower_bound
from review.models.sample_checks import Verdict
from review.reports.source_labels import LabelDiff, SourceLabels
from review.selectors.decisions import get_decision_arrays
from review.selectors.feedback import get_feedback
from review.selectors.sample_checks import filter_open_checks, get_sample_progress
from review.selectors.sample_sources import build_formula_source, build_suggestion_source
from review.selectors.suspects import iter_suspects
from review.services.decisions import undo_review_action
from review.services.sample_checks import answer_sample_item, apply_sample_check, start_sample_check
from rubricator.core.exceptions import ConflictError, UserError
from tests.support.automatic_labels import build_update, get_automatic_names, label_automatically
from tests.support.client import read_form
from tests.support.factories import (
    get_document,
    get_label_names,
    get_topic,
    get_verified,
    import_rows,
    train_collection,
)

GRAIN_KEYS = [f"grain-{index}" for index in range(20)]
HTMX = {"HX-Request": "true"}


def start_check(collection, user, keys=GRAIN_KEYS, alternatives=(), **options):
    updates = [build_update(collection, key, **(options or {"Money": True})) for key in keys]
    alternative_ids = [get_topic(collection, name).pk for name in alternatives]
    return start_sample_check(collection, user, updates, description="Test", alternative_topic_ids=alternative_ids)


def answer_items(check, user, verdicts, **options):
    """Return the keys of the answered documents."""
    keys = []
    for verdict in verdicts:
        index = get_sample_progress(check).next_index
        answer_sample_item(check, user, index, verdict, **options)
        keys.append(check.items.get(index=index).document.key)
    return keys


class TestService:
    def test_the_sample_is_decided_by_the_user_and_the_rest_is_automatic(self, collection, editor):
        check = start_check(collection, editor)
        wrong, unsure, *right = answer_items(check, editor, [Verdict.WRONG, Verdict.UNSURE, *[Verdict.RIGHT] * 8])
        assert get_sample_progress(check).lower_bound == compute_lower_bound([False] * 2 + [True] * 8, 20)
        action = apply_sample_check(check, editor)
        automatic_keys = {key for key in GRAIN_KEYS if get_automatic_names(collection, key)}
        assert automatic_keys == set(GRAIN_KEYS) - {wrong, unsure, *right}
        assert [get_verified(collection, key) for key in (wrong, unsure)] == [{"Money": False}, {}]
        undo_review_action(action, editor)
        assert {key for key in GRAIN_KEYS if "Money" in get_label_names(collection, key)} == set(right)
        assert not StoredLabelPlan.objects.exists()

    def test_the_set_and_the_sample_are_fixed(self, collection, editor):
        check = start_check(collection, editor, [*GRAIN_KEYS, "money-0"])
        assert check.document_count == 20
        assert [item.document.key for item in check.items.order_by("index")] != GRAIN_KEYS
        assert start_check(collection, editor, GRAIN_KEYS[::-1]) == check
        with pytest.raises(ConflictError, match="yours was not saved"):
            answer_sample_item(check, editor, 1, Verdict.RIGHT)

    def test_a_check_is_applied_once_and_only_after_a_sample(self, collection, editor):
        check = start_check(collection, editor)
        answer_items(check, editor, [Verdict.RIGHT] * 9)
        with pytest.raises(UserError, match="at least 10"):
            apply_sample_check(check, editor)
        stale_version = get_sample_progress(check).version
        answer_items(check, editor, [Verdict.WRONG])
        with pytest.raises(ConflictError, match="answers changed"):
            apply_sample_check(check, editor, stale_version)
        apply_sample_check(check, editor)
        with pytest.raises(ConflictError, match="has been applied"):
            apply_sample_check(check, editor)

    def test_an_answer_that_is_undone_in_the_log_is_asked_again(self, collection, editor):
        check = start_check(collection, editor)
        answer_items(check, editor, [Verdict.RIGHT] * 3)
        undo_review_action(check.items.get(index=1).action, editor)
        assert get_sample_progress(check).next_index == 1
        answer_items(check, editor, [Verdict.WRONG])
        assert get_sample_progress(check).verdicts == ["right", "wrong", "right"]

    def test_a_wrong_removal_confirms_the_label(self, collection, editor):
        [key] = answer_items(start_check(collection, editor, Grain=False), editor, [Verdict.WRONG])
        assert get_verified(collection, key) == {"Grain": True}

    def test_an_alternative_replaces_the_proposed_topic(self, collection, editor):
        check = start_check(collection, editor, alternatives=["Money", "Ships"], Money=True, Grain=False)
        [key] = answer_items(check, editor, [Verdict.WRONG], alternative_id=get_topic(collection, "Ships").pk)
        assert get_verified(collection, key) == {"Money": False, "Grain": False, "Ships": True}

    def test_later_decisions_and_withdrawals_are_respected(self, collection, editor, assessor):
        check = start_check(collection, editor)
        rejected, withdrawn, *others = set(GRAIN_KEYS) - set(answer_items(check, editor, [Verdict.RIGHT] * 10))
        record_decisions(collection, assessor, [build_update(collection, rejected, Money=False)])
        set_document_withdrawn(get_document(collection, withdrawn), True)
        apply_sample_check(check, editor)
        assert {key for key in GRAIN_KEYS if get_automatic_names(collection, key)} == set(others)

    def test_a_merged_topic_is_not_applied(self, collection, editor):
        check = start_check(collection, editor)
        answer_items(check, editor, [Verdict.RIGHT] * 10)
        merge_topics(get_topic(collection, "Money"), get_topic(collection, "Ships"), editor)
        with pytest.raises(ConflictError, match="no longer in use"):
            apply_sample_check(check, editor)

    def test_a_check_that_is_read_in_full_is_no_longer_open(self, collection, editor):
        check = start_check(collection, editor, GRAIN_KEYS[:2])
        answer_items(check, editor, [Verdict.RIGHT])
        assert list(filter_open_checks(collection)) == [check]
        answer_items(check, editor, [Verdict.UNSURE])
        assert not filter_open_checks(collection)


class TestFigures:
    def test_automatic_labels_are_no_decisions_corrections_or_feedback(self, trained, editor):
        label_automatically(trained, editor, GRAIN_KEYS, Money=True, Grain=False)
        assert not len(get_decision_arrays(trained).action_ids)
        assert not len(get_feedback(trained, trained.current_run).document_ids)
        assert not len(
            LabelDiff(SourceLabels.from_collection(trained), get_current_labels(trained)).changed_document_ids
        )

    def test_a_run_neither_learns_nor_is_tested_on_its_predecessors_output(self, collection, editor):
        import_rows(collection, [{"id": "new", "text": "Wheat harvest.", "split": "train"}])
        label_automatically(collection, editor, ["new", "grain-16", "grain-17", "grain-0"], Ships=True)
        run = train_collection(collection)
        snapshot = get_run_snapshot(run)
        assert not snapshot.labelled[snapshot.document_set.find_row(get_document(collection, "new").pk)]
        qualities = Quality.objects.filter(run=run, split=Quality.Split.TEST, topic__name__in=["Ships", "Grain"])
        assert {quality.true_positives + quality.false_negatives for quality in qualities} == {4}
        suspect_ids = [suspect.document_id for suspect in iter_suspects(collection, get_topic(collection, "Ships"))]
        assert get_document(collection, "grain-0").pk in suspect_ids[:3]


def test_a_topic_has_sets_of_suggestions_and_of_formula_matches(collection, editor):
    import_rows(collection, [{"id": "new", "text": "The vessel and the tanker and the crew."}])
    train_collection(collection)
    ships, expected = get_topic(collection, "Ships"), [get_document(collection, "new").pk]
    assert build_suggestion_source(collection, ships, 0.6).document_ids == expected
    assert build_formula_source(collection, ships).document_ids == expected
    grain = get_topic(collection, "Grain")
    assert build_formula_source(collection, grain).document_ids == [get_document(collection, "missing").pk]
    assert build_formula_source(collection, grain, unlabelled=True).document_ids == []


class TestPages:
    def test_a_search_is_checked_applied_and_undone(self, collection, editor, signed_in):
        client = signed_in(editor)
        start_url = reverse("sample-check-search", args=[collection.pk], query={"q": "vessel"})
        url = client.post(start_url, {"do": "add", "topic": "Money"}, headers=HTMX)["HX-Redirect"]

        def press(response, selector, route, **fields):
            route_url = reverse(route, args=[collection.pk, collection.sample_checks.get().pk])
            return client.post(route_url, read_form(response, selector)[1] | fields, headers=HTMX)

        response = client.get(url)
        for _ in range(10):
            stale, response = response, press(response, "[name=verdict]", "sample-check-answer", verdict="right")
        assert "Apply to the 10 unread documents" in response.text
        assert press(stale, "[name=verdict]", "sample-check-answer", verdict="wrong").status_code == 409
        response = press(response, ".panel button", "sample-check-apply")
        assert "10 documents were labelled automatically" in response.text
        found = client.get(reverse("documents", args=[collection.pk]), {"automatic": "on"}).text
        assert found.count("· automatic") == 10
        assert "Automatic labels" in client.get(reverse("log", args=[collection.pk])).text
        assert "are undone" in press(response, ".outcome button", "sample-check-undo").text
        assert not Document.objects.filter(automation__gt=0).exists()

    def test_a_discarded_check_redirects(self, collection, editor, signed_in):
        check, client = start_check(collection, editor), signed_in(editor)
        client.post(reverse("sample-check-discard", args=[collection.pk, check.pk]))
        assert client.get(check.get_absolute_url())["Location"] == reverse("sample-check-new", args=[collection.pk])
        assert not StoredLabelPlan.objects.exists()

    def test_only_editors_undo_automatic_labels(self, collection, assessor, signed_in):
        action = label_automatically(collection, assessor, ["grain-0"], Money=True)
        assert signed_in(assessor).post(reverse("log-undo", args=[collection.pk, action.pk])).status_code == 403


class TestRelabelling:
    def post_rows(self, client, collection, keys, version=0, **fields):
        ids = [get_document(collection, key).pk for key in ("grain-0", "grain-1", "grain-2")]
        rows = {
            "documents": ids,
            "versions": [version] * 3,
            "ticked": [get_document(collection, key).pk for key in keys],
        }
        url = reverse("documents-relabel", args=[collection.pk], query={"q": "wheat"})
        return client.post(url, rows | fields, headers=HTMX)

    @pytest.mark.parametrize(
        ("operation", "topic", "expected"),
        [("add", "Ships", ["Grain", "Ships"]), ("remove", "Grain", []), ("replace", "Ships", ["Ships"])],
    )
    def test_ticked_results_get_one_undoable_action(self, collection, assessor, signed_in, operation, topic, expected):
        client = signed_in(assessor)
        response = self.post_rows(client, collection, GRAIN_KEYS[:2], do=operation, topic=topic)
        assert "Saved 2 decisions" in response.text
        assert [get_label_names(collection, key) for key in GRAIN_KEYS[:3]] == [expected, expected, ["Grain"]]
        action = collection.actions.get(kind=Action.Kind.BULK)
        client.post(reverse("documents-undo", args=[collection.pk]), {"action": action.pk}, headers=HTMX)
        assert get_label_names(collection, "grain-0") == ["Grain"]

    def test_a_changed_document_saves_nothing_and_keeps_the_other_ticks(self, collection, assessor, signed_in):
        record_decisions(collection, assessor, [build_update(collection, "grain-0", Money=True)])
        response = self.post_rows(signed_in(assessor), collection, GRAIN_KEYS[:2], do="add", topic="Ships")
        assert (response.status_code, response.text.count(" checked")) == (409, 1)
        assert get_label_names(collection, "grain-1") == ["Grain"]

    @pytest.mark.parametrize(
        ("keys", "topic", "message"), [([], "Ships", "Tick at least"), (["grain-0"], "", "Name a")]
    )
    def test_an_incomplete_form_is_rejected(self, collection, assessor, signed_in, keys, topic, message):
        response = self.post_rows(signed_in(assessor), collection, keys, do="add", topic=topic)
        assert (response.status_code, message in response.text) == (400, True)
