"""The `train` command."""

from typing import Any

import click

from corpus.commands.decorators import prepare_collection
from rubricator.commands.terminal import wait_with_progress
from rubricator.core.exceptions import UserError
lazy from classify.forms import parse_encoder_options
lazy from classify.methods.registry import METHODS
lazy from classify.run_settings import has_learned_labels
lazy from corpus.selectors.collections import get_collection_by_name
lazy from formulas.forms import resolve_formula_settings
lazy from review.selectors.metrics import get_macro_f1_by_run
lazy from review.services.reindexing import discard_unstarted_automatic_runs
lazy from review.services.training import start_run


@click.command("train")
@click.argument("name")
@click.option(
    "--formulas",
    "learner",
    type=click.Choice(["concise", "portable", "paper"]),
    help="The learner for this run; portable uses only terms that every search engine can run. By default, the "
    "collection's setting.",
)
@click.option("--set", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter of the paper's algorithm.")
@click.option(
    "--encoder",
    "model",
    metavar="MODEL",
    help="A neural encoder for this run: its name on the Hugging Face hub, or a folder; '' for none. Try "
    "sentence-transformers/LaBSE for Russian or mixed texts, sentence-transformers/all-MiniLM-L6-v2 for English.",
)
@click.option("--cut", type=click.Choice(["head-tail", "head"]), help="What the encoder reads of a long text.")
@click.option("--fine-tune/--frozen", default=None, help="Whether to train the encoder itself, which wants a GPU.")
@click.option("--epochs", type=click.IntRange(1, 50), help="Passes of fine-tuning over the train part.")
@click.option(
    "--afresh",
    "from_scratch",
    is_flag=True,
    help="Learn everything anew, keeping nothing from the last run but embeddings.",
)
@prepare_collection("name", retrain=False)
def train_collection(
    name: str, learner: str | None, parameters: tuple[str, ...], from_scratch: bool, **encoder_options: Any
) -> None:
    """Learn from the current labels and topics of NAME, and wait until the run is published."""
    collection = get_collection_by_name(name)
    formula_settings = resolve_formula_settings(collection, learner, parameters)
    overrides = {"formula": formula_settings, "encoder": parse_encoder_options(collection, **encoder_options)}
    discard_unstarted_automatic_runs(collection)
    run = start_run(collection, None, overrides, from_scratch=from_scratch)
    assert run.job
    wait_with_progress(run.job)
    run.refresh_from_db()
    scores = {METHODS[method].title: score for (_, method), score in get_macro_f1_by_run([run]).items()}
    if has_learned_labels(run):
        outcome = f"learned {run.formulas.count()} topics from {run.train_size} documents."
    else:
        outcome = "suggests topics by their names, guidelines and formulas: no train document has a label yet."
    click.echo(f"Run {run.number} of {collection.name} {outcome}")
    if summary := ", ".join(f"{title} {score:.3f}" for title, score in scores.items() if score is not None):
        click.echo(f"Macro F1, {'cross-validated' if run.folds else 'on the test part'}: {summary}.")
    if hasattr(run, "static_embeddings") and run.static_embeddings.error:
        click.echo(run.static_embeddings.warning, err=True)
    if hasattr(run, "ranking_state") and run.ranking_state.user_model_warning:
        click.echo(run.ranking_state.user_model_warning, err=True)
    if failures := list(run.failures.all()):
        raise UserError("\n".join([*map(str, failures), f"Run {run.number} is in use with its other methods."]))
