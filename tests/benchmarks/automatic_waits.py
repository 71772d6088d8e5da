"""How long an assessor's decisions take while a label is applied to many documents automatically, and undone.

python -m tests.benchmarks.automatic_waits [DOCUMENT_COUNT]

Each decision is followed by a read of the cached labels, as on a page. The second application is killed halfway and
resumed by another process. It exits with 1 if a decision takes over 1 s, and fails if an undo leaves any difference.
It uses a new SQLite database, or the empty PostgreSQL database in RUBRICATOR_DATABASE_URL.
"""

import multiprocessing
import os
import statistics
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from rubricator import startup
from tests.benchmarks import generated
from tests.benchmarks.import_waits import THINK_TIME, run_with_jobs

MAX_LATENCY = 1000  # ms


def main(directory, document_count=50_000):
    from django import db
    from django.contrib.auth.models import User

    from corpus.label_updates import LabelUpdate
    from corpus.models import Document, Label
    from corpus.schemas.import_options import ImportOptions
    from corpus.selectors.labels import get_current_labels
    from corpus.services.collections import create_collection
    from corpus.services.decisions import record_decisions
    from corpus.services.imports.local_files import import_paths
    from review.models.sample_checks import Verdict
    from review.selectors.sample_checks import MIN_SAMPLE_SIZE
    from review.services import sample_checks
    from tests.support.factories import NEWS, get_document, get_topic, import_rows

    collection, user = create_collection("News"), User.objects.create_user("ada")
    import_rows(collection, NEWS)
    generated.write_rows(path := directory / "many.jsonl", islice(generated.generate_documents(12), document_count))
    run_with_jobs(lambda: import_paths(collection.name, [path], ImportOptions()))
    collection.refresh_from_db()
    documents = Document.objects.filter(key__startswith="document-")
    topic_id, decided_id = get_topic(collection, "Grain").pk, get_document(collection, "missing").pk

    def make_decision(present):
        record_decisions(collection, user, [LabelUpdate(decided_id, {topic_id: present})])
        get_current_labels(collection)

    def start_check():
        updates = [LabelUpdate(pk, {topic_id: True}) for pk in documents.values_list("pk", flat=True)]
        check = sample_checks.start_sample_check(collection, user, updates, description="Benchmark")
        for index in range(MIN_SAMPLE_SIZE):
            sample_checks.answer_sample_item(check, user, index, Verdict.UNSURE)

    def apply_check():
        sample_checks.apply_sample_check(collection.sample_checks.latest("pk"), user)

    def undo_check():
        sample_checks.undo_sample_check(collection.sample_checks.latest("pk"), user)

    def count_automatic_labels():
        return len(get_current_labels(collection).automatic.keys)

    def list_labels():
        return sorted(Label.objects.filter(document__in=documents).values_list("document", "topic", "automatic"))

    def measure_latencies(name, operation, should_kill=lambda: False):
        """Return the longest in ms."""
        db.connection.close()
        start_time, latencies = time.monotonic(), []
        process = multiprocessing.get_context("fork").Process(target=run_with_jobs, args=[operation])
        process.start()
        while process.is_alive() or len(latencies) < 2:
            request_time = time.monotonic()
            make_decision(len(latencies) % 2 == 0)
            latencies.append(1000 * (time.monotonic() - request_time))
            if should_kill():
                process.kill()
            time.sleep(THINK_TIME)
        assert process.exitcode == (-9 if should_kill() else 0)
        p95 = statistics.quantiles(latencies, n=20, method="inclusive")[18]
        elapsed = time.monotonic() - start_time
        print(f"{name:20} {elapsed:8.1f} {p95:8.0f} {max(latencies):8.0f} {count_automatic_labels():10}", flush=True)
        return max(latencies)

    make_decision(False)  # the first one loads code
    original_labels, max_latencies = list_labels(), []
    print(f"{'':20} {'seconds':>8} {'p95 ms':>8} {'max ms':>8} {'automatic':>10}")
    for is_killed in (False, True):
        max_latencies.append(measure_latencies("start a check", start_check))
        if is_killed:
            measure_latencies("apply until killed", apply_check, lambda: count_automatic_labels() > document_count / 2)
            max_latencies.append(measure_latencies("resume", lambda: None))
        else:
            max_latencies.append(measure_latencies("apply", apply_check))
        assert count_automatic_labels() == document_count - MIN_SAMPLE_SIZE
        max_latencies.append(measure_latencies("undo", undo_check))
        assert list_labels() == original_labels
    return int(max(max_latencies) > MAX_LATENCY)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ |= {"RUBRICATOR_DATA": scratch, "RUBRICATOR_BROKER_URL": ""}
        startup.initialize_process()
        sys.exit(main(Path(scratch), *map(int, sys.argv[1:])))
