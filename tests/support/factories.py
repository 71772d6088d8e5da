"""Test data, and helpers that run jobs synchronously inside a test's transaction."""

import io
import json
import random
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

from django.db import connection

from corpus.models import Document
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.topics import get_topic_by_name
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from rubricator.jobs import models, runner
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Step
from rubricator.jobs.runner import run_step

DEMO_DIRECTORY = Path(__file__).parents[2] / "rubricator" / "demo"
TOPIC_WORDS = {
    "Grain": ["wheat", "barley", "harvest", "farmers"],
    "Ships": ["vessel", "port", "tanker", "crew"],
    "Money": ["bank", "loan", "interest", "credit"],
}
_FILLER_WORDS = ["week", "report", "region", "official", "plan", "spring", "north", "council", "figure", "meeting"]


def _generate_news():
    rng = random.Random(0)
    for topic, words in TOPIC_WORDS.items():
        for index in range(20):
            text = [words[0], *rng.sample(words[1:], 2), *rng.sample(_FILLER_WORDS, 4)]
            rng.shuffle(text)
            yield {
                "id": f"{topic.lower()}-{index}",
                "title": f"Item {index}",
                "text": f"The {' and the '.join(text)}.",
                "labels": [topic],
                "split": "test" if index >= 16 else "train",
            }
    yield {"id": "missing", "title": "Wheat", "text": "Farmers harvest wheat.", "labels": [], "split": "train"}
    yield {"id": "spurious", "text": "The bank gave a loan.", "labels": ["Money", "Grain"], "split": "train"}


NEWS = list(_generate_news())
GERMAN_ROWS = [
    {"text": "Die Bauern haben in diesem Jahr deutlich mehr Weizen geerntet als erwartet.", "labels": ["Grain"]},
    {"text": "Zwei Schiffe konnten wegen des Sturms nicht in den Hafen einlaufen.", "labels": ["Ships"]},
    {"text": "Die Banken erhöhen ihre Zinsen für langfristige Kredite.", "labels": ["Money"]},
    {"text": "Nach der schlechten Ernte steigen überall die Preise für Gerste.", "labels": ["Grain"]},
]


def run_queued_steps():
    """Run every claimable step, as a worker would."""
    # A long step's heartbeat, from another thread, would wait a minute for the lock that the test's transaction holds.
    with patch.object(
        runner, "HEARTBEAT_INTERVAL", timedelta(hours=1) if connection.in_atomic_block else models.HEARTBEAT_INTERVAL
    ):
        while lease := claim_step(Step.objects.claimable()):
            run_step(lease)


def import_file(collection, name, data, user=None, **options):
    imported = upload_files(collection, user, [(name, io.BytesIO(data))])
    start_import(imported, ImportOptions(**options))
    run_queued_steps()
    for instance in (imported, collection):
        instance.refresh_from_db()
    return imported


def import_rows(collection, rows, **options):
    return import_file(collection, "rows.jsonl", "\n".join(map(json.dumps, rows)).encode(), **options)


def train_collection(collection, **changes):
    from review.services.training import start_run

    run = start_run(collection, None, changes)
    run_queued_steps()
    for instance in (run, collection):
        instance.refresh_from_db()
    assert run.job.state == "done", run.job.error
    return run


def get_document(collection, key):
    return Document.objects.published(collection).get(key=key)


def get_topic(collection, name):
    return get_topic_by_name(collection, name)


def get_label_names(collection, key):
    """The current labels' names, or None if the document is unlabelled."""
    document = get_document(collection, key)
    return [label.name for label in document.topics] if document.labelled else None


def get_verified(collection, key):
    return dict(get_document(collection, key).verifications.values_list("topic__name", "present"))


def build_pdf(text, trailer=""):
    """A one-page PDF. PDFium rebuilds the omitted cross-reference table."""
    content_stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] /Contents 4 0 R"
        " /Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(content_stream)} >>\nstream\n{content_stream}\nendstream",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
    ]
    body = "".join(f"{index} 0 obj\n{content}\nendobj\n" for index, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n"


def query_job_tables(site, expression):
    """Evaluate an expression over the site's job tables."""
    setup = "from rubricator import startup; startup.initialize_process(); from rubricator.jobs.models import *"
    code = f"{setup}; print({expression})"
    return subprocess.check_output([sys.executable, "-c", code], env=site.environment, text=True).strip()
