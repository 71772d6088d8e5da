"""The `backup` and `restore` commands."""

from pathlib import Path

import click

from rubricator import startup
lazy from rubricator.backup.archive import Manifest
lazy from rubricator.backup.services import create_backup, restore_backup

_SUMMARY_TABLES = {"auth_user": "accounts", "corpus_document": "documents", "corpus_decision": "decisions"}


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def back_up_database(file: Path) -> None:
    """Write everything to one file, while the site runs."""
    startup.exit_on_sigterm(1)
    startup.initialize_process(upgrade=False)  # the running server may be an older release
    manifest = create_backup(file)
    click.echo(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB). {_format_row_counts(manifest)}")


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace what the database holds now, after keeping a copy of it.")
@click.option("--restore-access", is_flag=True, help="Also bring back passwords, tokens and roles revoked since.")
@click.option("--no-upgrade", is_flag=True, help="Leave the database fit for the release that made the backup.")
def restore_database(file: Path, replace: bool, restore_access: bool, no_upgrade: bool) -> None:
    """Bring a backup back, into SQLite or PostgreSQL."""
    startup.exit_on_sigterm(1)
    startup.load_django()  # the database may be damaged, or newer than this release
    result = restore_backup(file, replace=replace, upgrade=not no_upgrade, restore_access=restore_access)
    click.echo(f"Restored the backup of {result.manifest.created_at}. {_format_row_counts(result.manifest)}")
    if result.copy_location:
        click.echo(f"The data that it replaced is kept in {result.copy_location}")
    for line in result.access_report:
        click.echo(line)


def _format_row_counts(manifest: Manifest) -> str:
    row_counts = {name: table.row_count for name, table in manifest.tables.items()}
    return (
        ", ".join(f"{title}: {row_counts.get(name, 0):,}" for name, title in _SUMMARY_TABLES.items()).capitalize() + "."
    )
