"""The `import` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from corpus.commands.decorators import prepare_collection, wait_for_retraining
from corpus.formats.options import ReadOptions
from corpus.formats.readers.registry import INPUT_FORMAT_TITLES
from rubricator.commands.terminal import EXISTING_PATH, print_listing, wait_with_progress
from rubricator.core.exceptions import UserError
lazy from corpus.schemas.import_options import ImportOptions
lazy from corpus.schemas.import_preview import ImportPreview
lazy from corpus.schemas.import_summary import ImportSummary
lazy from corpus.selectors.collections import find_collection_by_name
lazy from corpus.selectors.languages import format_language, parse_language, predict_import_language
lazy from corpus.services.imports.conflicts import Interface, format_option_error
lazy from corpus.services.imports.local_files import import_paths
lazy from corpus.services.imports.preview import preview_files
lazy from corpus.services.imports.publishing import check_label_mode

MAX_PREVIEW_TOPICS = 20
MAX_CELL_LENGTH = 80


@click.command("import")
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=EXISTING_PATH)
@click.option("--main-topic", type=click.Choice(["first"]), help="Each document's first label is its main topic.")
@click.option("--update-labels", is_flag=True, help="Record changed labels of known ids in the log.")
@click.option("--replace", is_flag=True, help="Known ids with another text or other metadata take the file's.")
@click.option("--language", metavar="CODE", help="The collection's language, such as de. The first import detects it.")
@click.option(
    "--label-mode",
    type=click.Choice(["auto", "single", "multi"]),
    help="single enforces one topic a document; auto, the default, predicts one while nearly all have one.",
)
@click.option(
    "--format", type=click.Choice(list(INPUT_FORMAT_TITLES)), help="By default, as the files' content suggests."
)
@click.option("--header/--no-header", default=None, help="Whether a table's first row names its columns.")
@click.option("--encoding", help="The files' encoding, such as cp1251.")
@click.option("--separator", help='The character between a table\'s cells, or "tab".')
@click.option("--label-separator", help='The character between the labels in one cell; "" keeps cells whole.')
@click.option("--path-separator", help='The sign between levels, as in "Sport > Football"; "" reads no hierarchy.')
@click.option("--id-column", metavar="NAME", help='"" for none, here and below.')
@click.option("--title-column", metavar="NAME")
@click.option("--text-column", metavar="NAME")
@click.option("--split-column", metavar="NAME")
@click.option("--label-column", metavar="NAME", multiple=True, help="Give it again for each of several columns.")
@click.option(
    "--probability-column",
    metavar="NAME",
    help='Your model\'s probabilities: one column, or a pattern such as "prob_*" with * for the topic.',
)
@click.option("--dry-run", is_flag=True, help="Only read the files, and show what they hold.")
@prepare_collection("name")
def import_files(
    name: str,
    paths: tuple[Path, ...],
    main_topic: str | None,
    update_labels: bool,
    replace: bool,
    language: str | None,
    label_mode: str | None,
    label_column: tuple[str, ...],
    dry_run: bool,
    **read_arguments: Any,
) -> None:
    """Create or extend the collection NAME. All the files are imported, or none."""
    label_columns = label_column[0] if len(label_column) == 1 else list(label_column) or None
    read_options = ReadOptions(
        label_column=label_columns,
        format=read_arguments["format"],
        header=read_arguments["header"],
        encoding=read_arguments["encoding"],
        separator=read_arguments["separator"],
        label_separator=read_arguments["label_separator"],
        path_separator=read_arguments["path_separator"],
        id_column=read_arguments["id_column"],
        title_column=read_arguments["title_column"],
        text_column=read_arguments["text_column"],
        split_column=read_arguments["split_column"],
        probability_column=read_arguments["probability_column"],
    )
    language = None if language is None else parse_language(language)
    options = ImportOptions(main_topic == "first", update_labels, replace, read_options, language, label_mode)
    collection = find_collection_by_name(name)
    if dry_run:
        names = [path.resolve().name for path in paths]
        preview = preview_files(collection, zip(names, paths, strict=True), names, options)
        _print_preview(preview, language or predict_import_language(collection, preview.detected_language))
        _print_conflicts(preview, options)
        check_label_mode(preview, label_mode or (collection.label_mode if collection else ""))
        click.echo("Nothing was stored.")
        return
    imported = import_paths(name, paths, options, wait_with_progress)
    imported.collection.refresh_from_db()
    _print_preview(ImportPreview.from_json(imported.preview), imported.collection.language)
    click.echo(f"Imported into {imported.collection.name}: {ImportSummary.from_json(imported.summary)}.")
    if collection and collection.language != imported.collection.language:
        wait_for_retraining(collection)


def _print_preview(preview: ImportPreview, language: str) -> None:
    file_rows = [
        {"file": name, "read": "; ".join(f"{title}: {value}" for title, value in read_options)}
        for name, read_options in preview.describe_read_options()
    ]
    document_rows = [
        row | {"labels": _format_labels(row["labels"]), "text": row["text"][:MAX_CELL_LENGTH]}
        for row in preview.sample_documents
    ]
    topic_rows = [
        {"topic": " › ".join(path), "documents": count} for path, count in preview.top_topic_paths[:MAX_PREVIEW_TOPICS]
    ]
    if omitted_count := preview.topic_count - len(topic_rows):
        topic_rows.append({"topic": f"and {omitted_count} more", "documents": ""})
    for rows, columns in (
        (file_rows, {"file": "File", "read": "Read as"}),
        (document_rows, {"id": "Id", "title": "Title", "text": "Text", "labels": "Labels"}),
        ([] if preview.error else topic_rows, {"topic": "Topic", "documents": "Documents"}),
    ):
        if rows:
            print_listing("table", rows, columns)
            click.echo()
    if preview.error:
        raise UserError(format_option_error(preview.error, preview.required_option, Interface.COMMAND))
    if language:
        click.echo(f"Language: {format_language(language)} ({language}).")
    click.echo(" ".join(f"{title}: {count}." for title, count in preview.list_counts()))


def _print_conflicts(preview: ImportPreview, options: ImportOptions) -> None:
    for option, message, conflicts in preview.describe_conflicts():
        missing_option = option if option and not getattr(options, option) else ""
        click.echo(format_option_error(f"{message} Ids: {conflicts.examples}.", missing_option, Interface.COMMAND))
    if preview.list_unresolved_options(options):
        raise UserError("The import would be refused. Nothing was stored.")


def _format_labels(labels: Sequence[str] | None) -> str:
    return "(unlabelled)" if labels is None else " | ".join(labels) or "(no topic)"
