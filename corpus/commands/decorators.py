"""Initialization of the commands that operate on one collection."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from rubricator.commands.terminal import initialize_command, wait_with_progress
from rubricator.core.exceptions import UserError
lazy from corpus.formats.record import make_name_key
lazy from corpus.models import Collection, PendingChange
lazy from corpus.services.index_pruning import prune_indexes
lazy from corpus.services.recomputation import complete_changes
lazy from corpus.services.reindexing import filter_outdated_collections, upgrade_index
lazy from rubricator.jobs.models import Job, Worker

type Command = Callable[..., None]


def prepare_collection(parameter_name: str, *, retrain: bool = True) -> Callable[[Command], Command]:
    """Like `require_database`, and also does the pending background work of a collection, which need not exist.

    `parameter_name` is the click parameter that holds the collection's name. Without `retrain`, the run that a reindex
    enqueues is left for the command to replace.
    """

    def decorate_command(command: Command) -> Command:
        @wraps(command)
        def run_command(**options: Any) -> None:
            initialize_command()
            _complete_pending_changes(options[parameter_name])
            _update_index(options[parameter_name], retrain)
            command(**options)

        return run_command

    return decorate_command


def wait_for_retraining(collection: Collection) -> None:
    """Run the retraining that a reindex has enqueued, unless a worker will. If it fails, the last run stays in use."""
    run = collection.runs.filter(job__kind="train", job__closed=False).order_by("number").last()
    if run and run.job and not Worker.count_live_slots():
        click.echo(f"Retraining {collection.name}, since its texts were analysed again.", err=True)
        _wait_or_warn(run.job)


def _complete_pending_changes(collection_name: str) -> None:
    """After an upgrade, or a server shutdown during a large merge, there may be no worker to complete them."""
    pending_changes = PendingChange.objects.filter(collection__key=make_name_key(collection_name))
    for collection_id in set(pending_changes.values_list("collection", flat=True)):
        complete_changes(collection_id)


def _update_index(collection_name: str, retrain: bool) -> None:
    """Reindex after an upgrade, inline unless a worker is alive, and prune the superseded indexes."""
    key = make_name_key(collection_name)
    for collection in filter_outdated_collections().filter(key=key):
        job = upgrade_index(collection)
        if not Worker.count_live_slots():
            click.echo(f"Analysing the texts of {collection.name} again, once, for this release.", err=True)
            if _wait_or_warn(job) and retrain:
                wait_for_retraining(collection)
    prune_indexes(Collection.objects.filter(key=key))


def _wait_or_warn(job: Job) -> bool:
    """Return whether `job` succeeded. A failure does not stop the command, which then uses the previous data."""
    try:
        wait_with_progress(job)
    except UserError as error:
        click.echo(f"That failed, so the previous results stay in use: {error}", err=True)
        return False
    return True
