"""Applying a new action incrementally to the stored labels must equal a full replay of the log."""

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from corpus.models import Action, Document, Topic
from corpus.selectors.history import LogReplayer
from corpus.services.decisions import LabelUpdate, record_decisions
from tests.support.factories import get_document, get_topic, import_rows


@pytest.mark.parametrize("seed", range(3))
def test_incremental_updates_equal_a_full_replay(collection, assessor, seed):
    import_rows(collection, [{"id": "blank", "text": "Nobody has labelled this."}])
    rng, topic_ids = random.Random(seed), list(Topic.objects.values_list("pk", flat=True))
    document_ids = [get_document(collection, key).pk for key in ("blank", "missing", "spurious", "grain-0")]
    for _ in range(40):
        updates = [
            LabelUpdate(
                document_id,
                {topic_id: rng.random() < 0.5 for topic_id in rng.sample(topic_ids, rng.randrange(3))},
                main_topic_id=rng.choice([None, None, *topic_ids]),
                no_topic=rng.random() < 0.2,
            )
            for document_id in rng.choices(document_ids, k=2)
        ]
        kind = rng.choice([Action.Kind.BULK, Action.Kind.REVIEW, Action.Kind.AUDIT])
        if all(update.topics or update.main_topic_id or update.no_topic for update in updates):
            record_decisions(collection, assessor, updates, kind=kind)
        replayer = LogReplayer(collection)
        rows = list(Document.objects.filter(pk__in=document_ids))
        for row, state in zip(rows, map(replayer.replay_history, replayer.load_histories(rows).values()), strict=True):
            assert (row.labelled, row.main_topic_id) == (state.labelled, state.main_topic_id)
            assert [label.topic_id for label in row.labels.all()] == state.topic_ids
            assert dict(row.verifications.values_list("topic", "present")) == state.verified


def test_a_decision_runs_at_most_nine_queries(collection, assessor):
    update = LabelUpdate(get_document(collection, "missing").pk, {get_topic(collection, "Grain").pk: True}, version=0)
    with CaptureQueriesContext(connection) as queries:
        record_decisions(collection, assessor, [update])
    assert len([query for query in queries if "SAVEPOINT" not in query["sql"]]) <= 9
