"""The `export` command."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from corpus.commands.decorators import prepare_collection
lazy from corpus.selectors.change_feed import START_CURSOR
lazy from corpus.selectors.collections import get_collection_by_name
lazy from formulas.dialects.registry import DIALECTS
lazy from review.selectors.exports import find_export_changes, stream_export
lazy from review.services.ranking_updates import update_current_ranking


@click.command("export")
@click.argument("name")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="By default, standard output.")
@click.option(
    "--what",
    metavar="WHAT",
    default="current",
    help="The current (by default) or source markup, or the changes, suspects, predictions, comments, "
    "formulas or topics.",
)
@click.option(
    "--format",
    "file_format",
    metavar="FORMAT",
    help="jsonl, csv, xlsx or parquet; for markup also huggingface, doccano, label-studio or fasttext; "
    "for formulas also a search engine's queries: fts5, postgresql, opensearch or lucene. "
    "By default, as the output's name says, or the first that fits.",
)
@click.option(
    "--cursor",
    metavar="CURSOR",
    help="With --what changes: only what has changed since CURSOR; 0 at first. The next one goes to standard error.",
)
@click.option(
    "--cursor-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read the cursor from this file if it exists, and write the next one to it after the export.",
)
@prepare_collection("name")
def export_collection(
    name: str, output: Path | None, what: str, file_format: str | None, cursor: str | None, cursor_file: Path | None
) -> None:
    """Write the documents of NAME with their labels, or what was changed, suspected or learned."""
    suffix_format = output.suffix.lower().lstrip(".") if output else ""
    collection = get_collection_by_name(name)
    if what in ("suspects", "predictions"):
        update_current_ranking(collection)
    if cursor_file and cursor is None:
        cursor = cursor_file.read_text(errors="replace").strip() if cursor_file.exists() else START_CURSOR
    changes = find_export_changes(collection, what, cursor)
    file_format = file_format or suffix_format or None
    chunks = stream_export(collection, what, file_format, changes)
    write_output(_report_inexact_queries(chunks) if file_format in DIALECTS else chunks, output)
    if changes and cursor_file:
        sys.stdout.flush()
        cursor_file.write_text(changes.next_cursor + "\n")
    elif changes:
        click.echo(f"Next cursor: {changes.next_cursor}", err=True)


def _report_inexact_queries(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `chunks`, which hold whole JSON lines, and print each query's notes to standard error."""
    for chunk in chunks:
        for row in map(json.loads, chunk.splitlines()):
            if row["notes"] or row["differing"]:
                summary = "{topic}: {differing:,} of {documents:,} documents differ.".format(**row)
                click.echo(" ".join([summary, *row["notes"]]), err=True)
        yield chunk


def write_output(chunks: Iterable[bytes], output: Path | None) -> None:
    """Buffer `chunks` in a temporary file first, so that a failed export leaves an existing `output` intact."""
    if output is None:
        sys.stdout.buffer.writelines(chunks)
        return
    with tempfile.TemporaryFile() as temp_file:
        temp_file.writelines(chunks)
        temp_file.seek(0)
        with output.open("wb") as file:
            shutil.copyfileobj(temp_file, file)
