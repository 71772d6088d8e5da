"""The `topics` command, which imports a topic list."""

from pathlib import Path

import click

from corpus.commands.decorators import prepare_collection
from corpus.commands.imports import MAX_CELL_LENGTH, MAX_PREVIEW_TOPICS
from rubricator.commands.terminal import print_listing, wait_with_progress
lazy from corpus.formats.sources import Source
lazy from corpus.schemas.topic_list_preview import TopicListPreview
lazy from corpus.selectors.collections import find_collection_by_name
lazy from corpus.selectors.languages import parse_language
lazy from corpus.services.imports.local_files import import_topic_list
lazy from corpus.services.imports.topic_loader import preview_topics
lazy from corpus.services.imports.topic_reader import read_topic_list


@click.command("topics")
@click.argument("name")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--language", metavar="CODE", default="en", show_default=True, help="For a list with names in several.")
@click.option("--path-separator", help='The sign between levels, as in "Sport > Football"; "" keeps names whole.')
@click.option("--dry-run", is_flag=True, help="Only show which topics the list would add or change.")
@prepare_collection("name")
def import_topics(name: str, path: Path, language: str, path_separator: str | None, dry_run: bool) -> None:
    """Load topics, with parents and guidelines, from a table or SKOS into NAME, creating it if need be."""
    language = parse_language(language)
    if dry_run:
        collection = find_collection_by_name(name)
        entries = read_topic_list(Source(path, path.name), language, collection, path_separator)
        _print_preview(preview_topics(collection, entries))
        click.echo("Nothing was stored.")
        return
    result = import_topic_list(name, path, language, wait_with_progress, path_separator)
    click.echo(f"Topics in {result.collection.name}: {result.topic_count}, of which {result.new_topic_count} are new.")


def _print_preview(preview: TopicListPreview) -> None:
    columns = {"name": "Name", "code": "Id", "parent": "Parent", "guideline": "Guideline", "change": "Change"}
    rows = [row | {"change": "new"} for row in preview.added[:MAX_PREVIEW_TOPICS]]
    for row in preview.changed[:MAX_PREVIEW_TOPICS]:
        changes = (f"{columns[field].lower()} was {value or 'empty'}" for field, value in sorted(row["old"].items()))
        rows.append(row | {"change": "; ".join(changes)})
    if rows:
        print_listing("table", [{field: row[field][:MAX_CELL_LENGTH] for field in columns} for row in rows], columns)
        click.echo()
    click.echo(" ".join(f"{title}: {count}." for title, count in preview.list_counts()))
