"""The `search` command."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

import click

from corpus.commands.decorators import prepare_collection
from rubricator.commands.terminal import listing_format_option, print_listing
lazy from corpus.models import Collection
lazy from corpus.selectors.collections import get_collection_by_name
lazy from corpus.selectors.documents import HEADING_BATCH_SIZE, load_document_headings
lazy from corpus.selectors.topics import get_topic_by_name
lazy from formulas.language.tree import Formula
lazy from formulas.selectors.diagnostics import list_unknown_terms
lazy from formulas.selectors.parsing import parse_search_query
lazy from formulas.selectors.search import search_documents

MAX_TABLE_ROWS = 50


@click.command("search")
@click.argument("name")
@click.argument("formula", required=False)
@click.option("--has", multiple=True, metavar="TOPIC", help="Only documents with this label.")
@click.option("--lacks", multiple=True, metavar="TOPIC", help="Only labelled documents without this label.")
@click.option("--unlabelled", is_flag=True, help="Only unlabelled documents.")
@click.option("--automatic", is_flag=True, help="Only documents with automatic labels.")
@click.option("--part", "split", type=click.Choice(["train", "test"]), help="Only documents of this part.")
@listing_format_option
@prepare_collection("name")
def print_search_results(
    name: str,
    formula: str | None,
    has: tuple[str, ...],
    lacks: tuple[str, ...],
    unlabelled: bool,
    automatic: bool,
    split: str | None,
    output_format: str,
) -> None:
    """Find the documents of NAME that FORMULA matches. Leave it out to choose by the filters alone.

    FORMULA may also test metadata, as in `desk:London and date:>=2020-03`.
    """
    collection = get_collection_by_name(name)
    query = None if formula is None else parse_search_query(collection, formula)
    with_topics = [get_topic_by_name(collection, topic_name) for topic_name in has]
    without_topics = [get_topic_by_name(collection, topic_name) for topic_name in lacks]
    matched_ids = search_documents(
        collection,
        query,
        with_topics=with_topics,
        without_topics=without_topics,
        unlabelled=unlabelled,
        split=split,
        automatic=automatic,
    )
    if query:
        _warn_of_unknown_terms(collection, query)
    if output_format == "jsonl":
        print_listing(output_format, _serialize_documents(matched_ids), {})
    else:
        _print_table(matched_ids)


def _warn_of_unknown_terms(collection: Collection, query: Formula) -> None:
    for unknown in list_unknown_terms(collection, query):
        prefix = "The thesaurus has no" if unknown.is_concept else "No document has"
        hint = f" Did you mean {', '.join(term for term, _ in unknown.corrections)}?" if unknown.corrections else ""
        click.echo(f"{prefix} {unknown.term}.{hint}", err=True)


def _print_table(document_ids: list[int]) -> None:
    if document_ids:
        rows = _serialize_documents(document_ids[:MAX_TABLE_ROWS])
        print_listing("table", rows, {"id": "Id", "title": "Title", "labels": "Labels"})
    summary = f"Documents found: {len(document_ids)}."
    if len(document_ids) > MAX_TABLE_ROWS:
        summary += f" These are the first {MAX_TABLE_ROWS}; --format jsonl prints all."
    click.echo(summary)


def _serialize_documents(document_ids: list[int]) -> Iterator[dict[str, Any]]:
    for batch in batched(document_ids, HEADING_BATCH_SIZE):
        for key, title, _version, labels in map(load_document_headings(batch).__getitem__, batch):
            yield {"id": key, "title": title, "labels": labels}
