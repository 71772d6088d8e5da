import numpy as np

from corpus.models import Action, Blob, Chunk, Decision
from corpus.selectors.runs import get_run_snapshot
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.runs import prune_run_arrays, write_unnamed_blob
from review.services.training import start_run
from tests.support.factories import get_document, get_label_names, get_topic, train_collection


def test_pruning_deletes_arrays_of_old_runs_and_preserves_their_decisions(trained, assessor):
    first_run, grain_id = trained.current_run, get_topic(trained, "Grain").pk
    record_decisions(
        trained, assessor, [LabelUpdate(get_document(trained, "missing").pk, {grain_id: True})], run_id=first_run.pk
    )
    undo_action(
        record_decisions(trained, assessor, [LabelUpdate(get_document(trained, "grain-0").pk, {grain_id: False})]),
        assessor,
    )
    log = list(Action.objects.values()), list(Decision.objects.values())
    later_runs = [train_collection(trained) for _ in range(3)]

    assert set(Blob.objects.exclude(run=None).values_list("run", flat=True)) == {run.pk for run in later_runs[-2:]}
    assert not Chunk.objects.filter(blob__run=first_run).exists()
    assert (list(Action.objects.values()), list(Decision.objects.values())) == log
    assert log[0][0]["run_id"] == first_run.pk
    assert get_label_names(trained, "missing") == ["Grain"]


def test_unnamed_blobs_are_pruned_unless_their_run_is_in_progress(trained):
    arrays = {"values": np.arange(3)}
    write_unnamed_blob(trained.current_run, arrays)
    pending_blob = write_unnamed_blob(start_run(trained, None), arrays)
    prune_run_arrays(trained)
    assert list(Blob.objects.filter(name="")) == [pending_blob]
    assert get_run_snapshot(trained.current_run).labels.nnz
