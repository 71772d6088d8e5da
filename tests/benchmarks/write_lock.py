"""How long decisions wait for SQLite's one write lock while workers store arrays without a pause.

python -m tests.benchmarks.write_lock [ASSESSORS] [WORKERS] [SECONDS]
"""

import io
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

from rubricator import startup

ARRAY_BYTES = 32 << 20
THINK_TIME = 0.05  # seconds between one assessor's decisions


def store_arrays(collection, deadline, stored):
    from corpus.models import Blob
    from corpus.services.blobs import delete_blobs, write_blob_file

    data = os.urandom(ARRAY_BYTES)
    while time.monotonic() < deadline:
        blob = write_blob_file(Blob(collection=collection), io.BytesIO(data))
        delete_blobs(Blob.objects.filter(pk=blob.pk))
        with stored.get_lock():
            stored.value += ARRAY_BYTES >> 20


def main(assessors=8, workers=2, seconds=6):
    from django import db
    from django.contrib.auth.models import User

    from corpus.models import Document, Topic
    from corpus.services.collections import create_collection
    from corpus.services.decisions import LabelUpdate, record_decisions
    from tests.support.factories import NEWS, import_rows

    collection, user = create_collection("News"), User.objects.create_user("ada")
    import_rows(collection, NEWS)
    topic, documents = Topic.objects.first().pk, list(Document.objects.values_list("pk", flat=True))
    db.connection.close()
    context, deadline = multiprocessing.get_context("fork"), time.monotonic() + seconds
    stored = context.Value("i")
    writers = [context.Process(target=store_arrays, args=[collection, deadline, stored]) for _ in range(workers)]
    for writer in writers:
        writer.start()

    def record_until_deadline(document):
        times = []
        while (start_time := time.monotonic()) < deadline:
            record_decisions(collection, user, [LabelUpdate(document, {topic: len(times) % 2 == 0})])
            times.append(1000 * (time.monotonic() - start_time))
            time.sleep(THINK_TIME)
        return times

    with ThreadPoolExecutor(assessors) as pool:
        latencies_by_thread = list(pool.map(record_until_deadline, documents[:assessors]))
    for writer in writers:
        writer.join()
    times = [latency for latencies in latencies_by_thread for latency in latencies]
    quantiles = statistics.quantiles(times, n=20, method="inclusive")
    print(
        f"{len(times)} decisions, "
        f"{min(map(len, latencies_by_thread))} by the slowest thread: median {quantiles[9]:.1f} ms, "
        f"95th percentile {quantiles[18]:.1f} ms, longest {max(times):.0f} ms; {stored.value / seconds:.0f} MB/s stored"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        os.environ |= {"RUBRICATOR_DATA": directory, "RUBRICATOR_DATABASE_URL": "", "RUBRICATOR_BROKER_URL": ""}
        startup.initialize_process()
        main(*map(int, sys.argv[1:]))
