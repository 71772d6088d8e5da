import gzip
import io
import json
from hashlib import blake2b

import pytest

from corpus.fingerprints import compute_fingerprint, has_same_text
from corpus.formats.record import Record
from corpus.models import Action, Blob, Chunk, Content, Document, SegmentIndex, Topic
from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_summary import ImportSummary
from corpus.selectors.blobs import read_arrays
from corpus.selectors.exports import export_labels
from corpus.selectors.snapshots import get_document_set
from corpus.services.blobs import write_arrays
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.imports.counter import ImportCounter
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import edit_topic
from rubricator.jobs import queue
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Step
from rubricator.jobs.runner import run_step
from tests.support.factories import (
    NEWS,
    get_document,
    get_label_names,
    get_topic,
    import_file,
    import_rows,
    run_queued_steps,
)

CSV = "id,title,text,labels,author\n1,Порт,Отгрузки пшеницы,Зерно|Флот,Ли\n2,,Ставка банка,,\n".encode()


def export_rows(collection):
    return [json.loads(line) for line in b"".join(export_labels(collection, "jsonl")).splitlines()]


def get_lemmas(collection, key):
    document_set = get_document_set(collection)
    return [
        document_set.index.vocabulary[token]
        for token in document_set.index.get_tokens(document_set.find_row(get_document(collection, key).pk))
    ]


@pytest.mark.parametrize(("name", "data"), [("news.csv", CSV), ("news.csv.gz", gzip.compress(CSV))])
def test_a_file_is_stored_and_indexed(empty, name, data):
    imported = import_file(empty, name, data)
    assert str(ImportSummary.from_json(imported.summary)) == "2 added, 1 of them unlabelled"
    assert (get_label_names(empty, "1"), get_label_names(empty, "2")) == (["Зерно", "Флот"], None)
    assert get_document(empty, "1").content.metadata == {"author": "Ли"}
    assert get_lemmas(empty, "1") == ["порт", "отгрузка", "пшеница"]
    assert not Blob.objects.filter(name="upload").exists()


def test_segments_concatenate_into_one_index(empty, monkeypatch):
    monkeypatch.setattr("corpus.services.imports.staging.SEGMENT_CHARACTERS", 10)
    monkeypatch.setattr("corpus.services.imports.staging.BATCH_DOCUMENTS", 1)
    import_rows(
        empty, [{"id": str(index), "text": text} for index, text in enumerate(["ships sailed", "banks lent", "wheat"])]
    )
    assert SegmentIndex.objects.count() == 3
    assert [get_lemmas(empty, key) for key in "012"] == [["ship", "sail"], ["bank", "lend"], ["wheat"]]


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("corpus.services.imports.staging.SEGMENT_CHARACTERS", 10)
    monkeypatch.setattr("corpus.services.imports.staging.BATCH_DOCUMENTS", 10)


def call_after_each_segment(monkeypatch, callback):
    """Simulate another worker: call `callback` with the job each time staging closes a segment."""
    from corpus.services.imports.staging import ImportStager

    original = ImportStager._close_segment
    monkeypatch.setattr(
        ImportStager, "_close_segment", lambda stager: (original(stager), callback(stager.lease.step.job))
    )


def test_segments_are_indexed_during_staging_and_progress_is_monotonic(empty, small_segments, monkeypatch):
    fractions, indexed_counts = [], []

    def run_indexing_steps(job):
        fractions.append(job.get_progress())
        run_queued_steps()
        fractions.append(job.get_progress())
        indexed_counts.append(Chunk.objects.filter(blob__name="index").count())

    call_after_each_segment(monkeypatch, run_indexing_steps)
    assert import_rows(empty, NEWS).job.state == "done"
    assert indexed_counts[:7] == [1, 2, 3, 4, 5, 6, 7]
    assert fractions[:14] == sorted(set(fractions[:14]))
    assert fractions[-1] == pytest.approx(0.95)
    assert get_lemmas(empty, "spurious") == ["the", "bank", "give", "a", "loan"]


def test_an_indexing_step_of_a_failed_staging_attempt_stores_nothing(empty, small_segments, monkeypatch):
    leases = []

    def fail_once(job):
        if not leases:
            leases.append(claim_step(Step.objects.claimable()))
            raise RuntimeError("The worker died.")
        run_step(leases[0])

    call_after_each_segment(monkeypatch, fail_once)
    assert import_rows(empty, NEWS).job.state == "done"
    assert not leases[0].is_finished
    assert Blob.objects.count() == 2 * Chunk.objects.count() == 14
    assert len(get_document_set(empty).index) == len(NEWS)


def test_lemma_lookups_are_shared_between_workers(empty, small_segments, monkeypatch):
    from corpus.services.imports import indexer
    from corpus.services.imports.indexer import _worker_state
    from corpus.text.analyzer import get_analyzer
    from corpus.text.languages.registry import get_language

    analyzer, russian = get_analyzer("ru"), get_language("ru")
    looked_up_words, original = [], russian.lemmatize

    def run_with_empty_caches(job):
        _worker_state.__init__()
        for cache in (analyzer.lookup_cache, analyzer.lemmatize_word.__self__, analyzer.get_key.__self__):
            cache.clear()
        run_queued_steps()

    monkeypatch.setattr(russian, "lemmatize", lambda word: looked_up_words.append(word) or original(word))
    monkeypatch.setattr(indexer, "MIN_SHARED_LOOKUPS", 1)
    call_after_each_segment(monkeypatch, run_with_empty_caches)
    import_rows(empty, [{"id": str(index), "text": "Отгрузки пшеницы"} for index in range(30)])
    assert sorted(looked_up_words) == ["отгрузка", "отгрузки", "пшеница", "пшеницы"]
    assert get_lemmas(empty, "29") == ["отгрузка", "пшеница"]
    assert set(Blob.objects.values_list("name", flat=True)) == {"segment", "index"}


def test_segments_stored_with_int32_tokens_still_load(empty):
    import_file(empty, "news.csv", CSV)
    segment = Blob.objects.get(name="index")
    arrays = read_arrays(segment.pk)
    segment.chunks.all().delete()
    write_arrays(segment, arrays | {"tokens": arrays["tokens"].astype("int32")})
    assert get_lemmas(empty, "2") == ["ставка", "банк"]


def test_progress_is_reported_in_both_passes_over_a_file(tmp_path):
    path, fractions = tmp_path / "news.jsonl", []
    path.write_text("".join(json.dumps({"text": f"text {index} " * 20}) + "\n" for index in range(2000)))
    records = ImportCounter(["news.csv"], ImportOptions().read_options, fractions.append).read_file(path.name, path)
    next(records)
    assert len(fractions) > 3
    assert len(list(records)) == 1999
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)


def test_text_comparison_ignores_unicode_normalization():
    composed, decomposed = Record("Новый café"), Record("Новыи\u0306 cafe\u0301")
    assert has_same_text(composed, decomposed)
    assert compute_fingerprint(composed) == compute_fingerprint(decomposed)


def test_a_fingerprint_ignores_case_and_whitespace():
    texts = ["wheat price", " Wheat price ", "wheat  price", "wheat\nprice", "wheat\u00a0price", "wheat\x1fprice"]
    assert {compute_fingerprint(Record(text)) for text in texts} == {
        blake2b(b"wheat price", digest_size=16).hexdigest()
    }


def test_an_invalid_line_is_reported_and_nothing_is_stored(empty):
    valid_lines = "".join(json.dumps({"text": f"text {index}", "labels": ["New"]}) + "\n" for index in range(1200))
    imported = import_file(empty, "news.jsonl", (valid_lines + '{"text": "cut sh').encode())
    assert imported.job.state == "failed"
    assert "news.jsonl, line 1201" in imported.job.error
    assert not any(model.objects.exists() for model in (Document, Content, Topic, Blob))


def test_a_late_validation_error_removes_the_staged_rows(collection):
    new_rows = [{"id": f"new-{index}", "text": f"text {index}", "labels": ["New"]} for index in range(700)]
    before = export_rows(collection)
    imported = import_rows(collection, [*new_rows, {"id": "grain-0", "text": "Another text", "labels": ["Grain"]}])
    assert "line 701" in imported.job.error
    assert "grain-0" in imported.job.error
    assert export_rows(collection) == before
    assert (Document.objects.count(), Topic.objects.count()) == (len(NEWS), 3)


def test_a_staged_import_is_invisible_and_can_be_cancelled(empty):
    job = start_import(upload_files(empty, None, [("news.csv", io.BytesIO(CSV))]), ImportOptions())
    run_step(claim_step(Step.objects.claimable()))
    assert Document.objects.count() == 2
    assert not Document.objects.in_use(empty).exists()
    assert not Topic.objects.in_use(empty).exists()
    queue.cancel_job(job.pk)
    run_queued_steps()
    assert not Document.objects.exists()


def test_retried_staging_stores_each_document_once(empty, monkeypatch):
    from corpus.services.imports.staging import ImportStager

    original, calls = ImportStager.save_summary, []

    def fail_first(self):
        calls.append(self)
        if len(calls) == 1:
            raise OSError("disk full")
        original(self)

    monkeypatch.setattr(ImportStager, "save_summary", fail_first)
    assert import_rows(empty, NEWS).job.state == "done"
    assert (len(calls), Document.objects.count(), Topic.objects.in_use(empty).count()) == (2, len(NEWS), 3)


def test_reimporting_a_file_changes_nothing_even_after_corrections(collection, assessor):
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(get_document(collection, "missing").pk, {get_topic(collection, "Grain").pk: True})],
    )
    before, documents_version = export_rows(collection), collection.documents_version
    summary = import_rows(collection, NEWS).summary
    assert (summary["added"], summary["unchanged"], summary["overruled"]) == (0, len(NEWS), 1)
    assert (export_rows(collection), collection.documents_version, Action.objects.count()) == (
        before,
        documents_version,
        1,
    )


def test_changed_labels_require_update_labels(collection):
    changed = [NEWS[0] | {"labels": ["Ships", "Weather"]}]
    assert "--update-labels" in import_rows(collection, changed).job.error
    import_rows(collection, changed, update_labels=True)
    updated = get_document(collection, "grain-0")
    assert (get_label_names(collection, "grain-0"), updated.source_labels) == (["Ships", "Weather"], ["Grain"])
    assert not updated.verifications.exists()
    assert Action.objects.get().kind == "import"


def test_a_file_never_overrides_a_decision(collection, assessor):
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(get_document(collection, "grain-0").pk, {get_topic(collection, "Grain").pk: True})],
    )
    imported = import_rows(collection, [NEWS[0] | {"labels": ["Ships"]}], update_labels=True)
    assert get_label_names(collection, "grain-0") == ["Grain", "Ships"]
    assert imported.summary["overruled"] == 1


def test_a_replaced_text_is_reindexed_and_retains_its_history(collection, assessor):
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(get_document(collection, "grain-0").pk, {get_topic(collection, "Money").pk: True})],
    )
    import_rows(collection, [NEWS[0] | {"title": "", "text": "Rye prices"}], replace_text=True)
    assert get_lemmas(collection, "grain-0") == ["rye", "price"]
    assert "wheat" in get_lemmas(collection, "grain-1")
    assert get_label_names(collection, "grain-0") == ["Grain", "Money"]


def test_generated_keys_are_stable_and_duplicates_get_the_same_split(empty):
    rows = [
        {"text": text, "labels": [label]}
        for index in range(100)
        for text, label in [(f"t {index}", "a"), (f"t {index}", "b")]
    ]
    import_rows(empty, rows)
    assert import_rows(empty, rows).summary["unchanged"] == 200
    splits = [row["split"] for row in export_rows(empty)]
    assert splits[::2] == splits[1::2]
    assert 20 <= splits.count("test") <= 60


def test_a_key_with_different_documents_in_two_files_is_rejected(empty):
    files = [(name, io.BytesIO(f"id,text,labels\n1,{name},a\n".encode())) for name in ("one.csv", "two.csv")]
    job = start_import(upload_files(empty, None, files), ImportOptions())
    run_queued_steps()
    job.refresh_from_db()
    assert "two.csv, line 2" in job.error


def test_labels_resolve_by_former_names_and_ignore_case(collection):
    edit_topic(get_topic(collection, "Grain"), name="Cereals", guideline="", parent=None)
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), None)
    import_rows(collection, [{"id": "new", "text": "Text", "labels": [" GRAIN", "ships"]}])
    assert get_label_names(collection, "new") == ["Cereals", "Money"]


def test_the_first_label_can_be_the_main_topic_even_of_known_documents(collection):
    assert get_document(collection, "spurious").main_topic is None
    import_rows(collection, [*NEWS, {"id": "new", "text": "Text", "labels": ["Ships", "Grain"]}], main_topic_first=True)
    assert [get_document(collection, key).main_topic.name for key in ("spurious", "new")] == ["Money", "Ships"]


def test_files_named_train_and_test_set_the_split(empty):
    contents = {name: "text\n" + "".join(f"{name} {number}\n" for number in range(20)) for name in ("train", "test")}
    start_import(
        upload_files(empty, None, [(f"{name}.csv", io.BytesIO(text.encode())) for name, text in contents.items()]),
        ImportOptions(),
    )
    run_queued_steps()
    assert [row["split"] for row in export_rows(empty)] == ["train"] * 20 + ["test"] * 20
