"""The only writer of documents' current state, which `corpus.selectors.history` defines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched

from django.db.models import F

from corpus.label_state import LabelState
from corpus.models import Action, AutomaticRemoval, Collection, Decision, Document, Label, Verification
from corpus.selectors.history import DocumentHistory, LogReplayer
from corpus.services.topic_visibility import restore_deleted_topics
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery, bulk_insert

_DERIVED_FIELDS = (
    "imported_id",
    "content_id",
    "split",
    "source_labels",
    "source_topics",
    "source_main",
    "labelled",
    "main_topic_id",
    "automation",
    "version",
)


def rebuild_documents(collection: Collection, document_ids: Iterable[int], *, cause: Action | None = None) -> list[int]:
    """Recompute the documents, and return the ids of those that changed. The caller holds the collection's lock.

    `cause` gets a decision for each label that is gained or lost. These rows are for display; no replay reads them.
    """
    replayer, changed_ids = LogReplayer(collection), []
    for ids in batched(sorted(set(document_ids)), BATCH_SIZE):
        documents = list(Document.objects.filter(pk__in=build_id_subquery(ids)).order_by("pk"))
        histories, old_states = replayer.load_histories(documents), _load_verified_states(documents)
        new_states = {pk: replayer.replay_history(history) for pk, history in histories.items()}
        changed = [
            document
            for document in documents
            if _update_fields(document, histories[document.pk], old_states[document.pk], new_states[document.pk])
        ]
        # Many times faster than bulk_update.
        Document.objects.bulk_create(
            changed, update_conflicts=True, unique_fields=["id"], update_fields=_DERIVED_FIELDS
        )
        _replace_rows(old_states, new_states)
        if cause:
            _record_differences(cause, old_states, new_states)
        changed_ids += [document.pk for document in changed]
    restore_deleted_topics(collection)
    return changed_ids


def apply_new_decisions(collection: Collection, decisions: Iterable[Decision], states: dict[int, LabelState]) -> None:
    """Apply new decisions incrementally to `states` from `load_label_states`, and write the result.

    Equivalent to `rebuild_documents`, in time independent of the log's length. Documents with automatic changes are
    rebuilt, since `states` do not say which labels are automatic.
    """
    decisions_by_document = defaultdict(list)
    for decision in decisions:
        if not states[decision.document_id].stored_automation:
            decisions_by_document[decision.document_id].append(decision)
    if automatic_ids := [document_id for document_id, state in states.items() if state.stored_automation]:
        rebuild_documents(collection, automatic_ids)
    for ids in batched(decisions_by_document, BATCH_SIZE):
        new_states = {document_id: states[document_id].copy() for document_id in ids}
        additions, rewritten_ids = {}, []
        for document_id, state in new_states.items():
            for decision in decisions_by_document[document_id]:
                state.apply_decision(decision)
            unchanged_ids = states[document_id].topic_ids
            # Row ids encode the label order, so any change but an append rewrites all rows.
            if state.topic_ids[: len(unchanged_ids)] != unchanged_ids:
                unchanged_ids = []
                rewritten_ids.append(document_id)
            additions[document_id] = replace(state, topic_ids=state.topic_ids[len(unchanged_ids) :])
        if rewritten_ids:
            Label.objects.filter(document__in=rewritten_ids).delete()
        _write_labels(additions)
        _write_documents(new_states)


def _load_verified_states(documents: Sequence[Document]) -> dict[int, LabelState]:
    states = {
        document.pk: LabelState(document.labelled, main_topic_id=document.main_topic_id) for document in documents
    }
    ids = build_id_subquery(list(states))
    labels = Label.objects.filter(document__in=ids)
    for document_id, topic_id, is_automatic in labels.values_list("document", "topic", "automatic"):
        states[document_id].topic_ids.append(topic_id)
        if is_automatic:
            states[document_id].automatic_ids.add(topic_id)
    for document_id, topic_id in AutomaticRemoval.objects.filter(document__in=ids).values_list("document", "topic"):
        states[document_id].automatically_removed_ids.add(topic_id)
    verifications = Verification.objects.filter(document__in=ids)
    for document_id, topic_id, present in verifications.values_list("document", "topic", "present"):
        states[document_id].verified[topic_id] = present
    return states


def _update_fields(document: Document, history: DocumentHistory, old_state: LabelState, new_state: LabelState) -> bool:
    """Set the derived fields, and return whether any changed. `version` changes only with the labels or the content."""
    old_values, source = [getattr(document, name) for name in _DERIVED_FIELDS], history.revisions[0]
    document.version += old_state != new_state or document.content_id != history.content_id
    document.imported_id, document.content_id, document.split = source.imported_id, history.content_id, source.split
    document.source_labels, document.source_topics, document.source_main = source.labels, source.topics, source.has_main
    document.labelled, document.main_topic_id = new_state.labelled, new_state.main_topic_id
    document.automation = new_state.automation
    return old_values != [getattr(document, name) for name in _DERIVED_FIELDS]


def _replace_rows(old_states: dict[int, LabelState], new_states: dict[int, LabelState]) -> None:
    if ids := [pk for pk in new_states if _list_label_rows(pk, new_states) != _list_label_rows(pk, old_states)]:
        Label.objects.filter(document__in=build_id_subquery(ids)).delete()
        label_rows = [row for pk in ids for row in _list_label_rows(pk, new_states)]
        bulk_insert(Label(), ("document", "topic", "automatic"), label_rows)
    removed_ids = {pk: state.automatically_removed_ids for pk, state in new_states.items()}
    if ids := [pk for pk in new_states if removed_ids[pk] != old_states[pk].automatically_removed_ids]:
        AutomaticRemoval.objects.filter(document__in=build_id_subquery(ids)).delete()
        removal_rows = [(pk, topic_id) for pk in ids for topic_id in removed_ids[pk]]
        bulk_insert(AutomaticRemoval(), ("document", "topic"), removal_rows)
    if ids := [pk for pk in new_states if new_states[pk].verified != old_states[pk].verified]:
        Verification.objects.filter(document__in=build_id_subquery(ids)).delete()
        rows = [(pk, *verification) for pk in ids for verification in new_states[pk].verified.items()]
        bulk_insert(Verification(), ("document", "topic", "present"), rows)


def _list_label_rows(document_id: int, states: dict[int, LabelState]) -> list[tuple[int, int, bool]]:
    state = states[document_id]
    return [(document_id, topic_id, topic_id in state.automatic_ids) for topic_id in state.topic_ids]


def _record_differences(cause: Action, old_states: dict[int, LabelState], new_states: dict[int, LabelState]) -> None:
    rows: list[tuple] = []
    for pk, new_state in new_states.items():
        old_state = old_states[pk]
        if new_state.labelled and not new_state.topic_ids and not old_state.labelled:
            rows.append((pk, None, False, False, False))
        for topic_id in dict.fromkeys([*new_state.topic_ids, *old_state.topic_ids]):
            present, was_present = topic_id in new_state.topic_ids, topic_id in old_state.topic_ids
            is_new_main = topic_id == new_state.main_topic_id != old_state.main_topic_id
            if present != was_present or is_new_main:
                rows.append((pk, topic_id, present, was_present, is_new_main))
    bulk_insert(Decision(action=cause), ("document", "topic", "present", "was_present", "main"), rows)


def _write_labels(states: dict[int, LabelState]) -> None:
    Label.objects.bulk_create(
        Label(document_id=document_id, topic_id=topic_id)
        for document_id, state in states.items()
        for topic_id in state.topic_ids
    )
    verifications = [
        Verification(document_id=document_id, topic_id=topic_id, present=present)
        for document_id, state in states.items()
        for topic_id, present in state.verified.items()
    ]
    Verification.objects.bulk_create(
        verifications, update_conflicts=True, unique_fields=["document", "topic"], update_fields=["present"]
    )


def _write_documents(states: dict[int, LabelState]) -> None:
    ids_by_values = defaultdict(list)
    for document_id, state in states.items():
        ids_by_values[state.labelled, state.main_topic_id].append(document_id)
    for (labelled, main_topic_id), document_ids in ids_by_values.items():
        Document.objects.filter(pk__in=document_ids).update(
            labelled=labelled, main_topic=main_topic_id, version=F("version") + 1
        )
