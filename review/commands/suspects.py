"""The `suspects` command."""

from itertools import islice

import click

from corpus.commands.decorators import prepare_collection
from review.commands.summaries import describe_remaining_errors
from rubricator.commands.terminal import listing_format_option, print_listing
lazy from classify.run_settings import has_learned_labels
lazy from corpus.selectors.collections import get_collection_by_name
lazy from corpus.selectors.topics import get_topic_by_name
lazy from formulas.selectors.search import find_query_ids
lazy from review.reports.remaining_errors import get_remaining_errors
lazy from review.selectors.exports import format_suspect_cells, iter_suspect_rows
lazy from review.selectors.outlook import get_queue_outlook
lazy from review.selectors.suspects import iter_suspects
lazy from review.services.ranking_updates import update_current_ranking
lazy from rubricator.core.exceptions import UserError

DEFAULT_TABLE_ROWS = 30


@click.command("suspects")
@click.argument("name")
@click.option("--topic", metavar="TOPIC", help="Order by the chance that this topic is missing or spurious.")
@click.option("--filter", "query", metavar="QUERY", help="Only documents that this search finds, such as desk:London.")
@click.option(
    "--limit", type=click.IntRange(1), help=f"By default {DEFAULT_TABLE_ROWS} in a table, and all as JSON Lines."
)
@click.option("--reasons", "with_reasons", is_flag=True, help="Give the reasons for each change, which is slower.")
@listing_format_option
@prepare_collection("name")
def print_suspects(
    name: str, topic: str | None, query: str | None, limit: int | None, with_reasons: bool, output_format: str
) -> None:
    """List the labelled documents of NAME that have unsettled labels, the likeliest wrong first."""
    collection = get_collection_by_name(name)
    update_current_ranking(collection)
    if collection.current_run and not has_learned_labels(collection.current_run):
        raise UserError(f"The last run of “{collection.name}” had no labels to learn from, so there are no suspects.")
    if (outlook := get_queue_outlook(collection)) is None:
        raise UserError(f"The labels of “{collection.name}” have not been ranked yet. Train it first.")
    topics = [get_topic_by_name(collection, topic)] if topic else []
    suspects = iter_suspects(collection, topics, included_ids=find_query_ids(collection, query) if query else None)
    reasons_collection = collection if with_reasons else None
    if output_format == "jsonl":
        print_listing(output_format, iter_suspect_rows(islice(suspects, limit), reasons_collection), {})
        return
    rows = (
        row | format_suspect_cells(row)
        for row in iter_suspect_rows(islice(suspects, limit or DEFAULT_TABLE_ROWS), reasons_collection)
    )
    columns = {"id": "Id", "score": "Score", "changes": "Changes", "title": "Title"}
    print_listing(output_format, rows, (columns | {"reasons": "Reasons"}) if with_reasons else columns)
    click.echo(f"\n{describe_remaining_errors(get_remaining_errors(collection), outlook)}")
