"""The `formulas` command."""

import click

from corpus.commands.decorators import prepare_collection
from formulas.commands.thesaurus import warn_of_missing_concepts
from rubricator.commands.terminal import listing_format_option, print_listing
lazy from corpus.selectors.collections import get_collection_by_name
lazy from review.selectors.exports import list_formula_rows


@click.command("formulas")
@click.argument("name")
@listing_format_option
@prepare_collection("name")
def list_formulas(name: str, output_format: str) -> None:
    """Show each topic's formula and its quality."""
    collection = get_collection_by_name(name)
    rows = list_formula_rows(collection)
    if output_format == "table":
        rows = [row | {"formula": row["formula"] or row["note"]} for row in rows]
    columns = {"topic": "Topic", "train_f1": "Train F1", "test_f1": "Test F1", "formula": "Formula"}
    print_listing(output_format, rows, columns)
    if output_format == "table" and (run_number := next((row["test_run"] for row in rows if row["test_run"]), None)):
        click.echo(f"Test F1 is as run {run_number} measured it. Train F1 is on the current labels.")
    warn_of_missing_concepts(collection)
