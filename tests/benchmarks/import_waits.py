"""How long an assessor's decisions take while the same collection is updated, withdrawn, restored and merged.

python -m tests.benchmarks.import_waits [DOCUMENT_COUNT] [WORDS_PER_DOCUMENT]

It uses a new SQLite database, or the empty PostgreSQL database in RUBRICATOR_DATABASE_URL.
"""

import json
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

THINK_TIME = 0.02  # seconds between decisions


def write_files(directory, document_count, word_count):
    """All the documents with one label, then with another label, then with another text."""
    changes = {
        "first": lambda row: {"labels": ["First"]},
        "relabelled": lambda row: {"labels": ["Second"]},
        "replaced": lambda row: {"labels": None, "text": row["text"] + " конец"},
    }
    for name, change in changes.items():
        with (directory / f"{name}.jsonl").open("w") as file:
            for row in islice(generated.generate_documents(word_count), document_count):
                print(json.dumps(row | change(row), ensure_ascii=False), file=file)


def list_operations(directory, collection):
    from corpus.schemas.import_options import ImportOptions
    from corpus.selectors.topics import get_topic_by_name
    from corpus.services.collections import create_collection, delete_collection
    from corpus.services.decisions import undo_action
    from corpus.services.imports.local_files import import_paths
    from corpus.services.topic_merges import merge_topics
    from corpus.services.withdrawal import restore_import, withdraw_import

    def import_file(name, **options):
        return lambda: import_paths(collection.name, [directory / f"{name}.jsonl"], ImportOptions(**options))

    def get_import(position):
        return collection.imports.get(position=position)

    other = create_collection("Other")
    return {
        "import": import_file("first"),
        "withdraw the only file": lambda: withdraw_import(get_import(2)),
        "restore it": lambda: restore_import(get_import(2)),
        "import again": import_file("first"),
        "update labels": import_file("relabelled", update_labels=True),
        "withdraw the labels": lambda: withdraw_import(get_import(4)),
        "restore the labels": lambda: restore_import(get_import(4)),
        "replace texts": import_file("replaced", replace_text=True),
        "withdraw the first file": lambda: withdraw_import(get_import(2)),
        "merge": lambda: merge_topics(
            get_topic_by_name(collection, "Second"), get_topic_by_name(collection, "Ships"), None
        ),
        "undo the merge": lambda: undo_action(collection.actions.get(kind="merge"), None),
        "import another": lambda: import_paths(other.name, [directory / "first.jsonl"], ImportOptions()),
        "delete that": lambda: delete_collection(other),
    }


def run_with_jobs(operation):
    from rubricator.jobs.models import Job
    from rubricator.jobs.supervisor import wait_for_job

    operation()
    for job in list(Job.objects.filter(closed=False)):
        wait_for_job(job)


def main(directory, document_count=200_000, word_count=40):
    from django import db
    from django.contrib.auth.models import User

    from corpus.services.collections import create_collection
    from corpus.services.decisions import LabelUpdate, record_decisions
    from tests.support.factories import NEWS, get_document, get_topic, import_rows

    collection, user = create_collection("News"), User.objects.create_user("ada")
    import_rows(collection, NEWS)
    topic_id, document_id = get_topic(collection, "Grain").pk, get_document(collection, "missing").pk
    record_decisions(collection, user, [LabelUpdate(document_id, {topic_id: False})])  # the first one loads code
    write_files(directory, document_count, word_count)

    print(f"{'':24} {'seconds':>8} {'p95 ms':>8} {'max ms':>8}")
    for name, operation in list_operations(directory, collection).items():
        db.connection.close()
        start_time, latencies = time.monotonic(), []
        process = multiprocessing.get_context("fork").Process(target=run_with_jobs, args=[operation])
        process.start()
        while process.is_alive() or len(latencies) < 2:
            request_time = time.monotonic()
            record_decisions(collection, user, [LabelUpdate(document_id, {topic_id: len(latencies) % 2 == 0})])
            latencies.append(1000 * (time.monotonic() - request_time))
            time.sleep(THINK_TIME)
        assert process.exitcode == 0
        p95 = statistics.quantiles(latencies, n=20, method="inclusive")[18]
        print(f"{name:24} {time.monotonic() - start_time:8.1f} {p95:8.0f} {max(latencies):8.0f}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ |= {"RUBRICATOR_DATA": scratch, "RUBRICATOR_BROKER_URL": ""}
        startup.initialize_process()
        main(Path(scratch), *map(int, sys.argv[1:]))
