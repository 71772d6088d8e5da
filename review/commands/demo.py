"""The demo collections of `rubricator serve --demo`. Imported after Django is set up."""

from pathlib import Path

import click
from django.conf import settings

import rubricator
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.collections import find_collection_by_name
from corpus.services.imports.local_files import import_paths
from review.services.training import start_run
from rubricator.commands.terminal import wait_with_progress

DEMO_DIRECTORY = Path(rubricator.__file__).parent / "demo"
DEMO_FILES = {"Demo (English)": "english.jsonl", "Демо (русский)": "russian.jsonl"}


def load_demo_collections() -> None:
    """Import the demos and enqueue their training, once per data directory, so that a deleted demo stays deleted."""
    marker_path = settings.DATA_DIRECTORY / "demo-loaded"
    if marker_path.exists():
        return
    click.echo("Loading the demo collections.")
    options = ImportOptions(main_topic_first=True)
    for name, file_name in DEMO_FILES.items():
        if not find_collection_by_name(name):
            imported = import_paths(name, [DEMO_DIRECTORY / file_name], options, wait_with_progress)
            start_run(imported.collection, None, allow_download=False)
    marker_path.touch()
