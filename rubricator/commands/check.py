"""The `check` command, which validates the installation's configuration."""

import click
lazy from django.conf import settings
lazy from django.core import checks
lazy from django.db import connection
lazy from kombu import Connection

from rubricator import startup
from rubricator.core.exceptions import UserError
lazy from rubricator.data_directory import is_accessible_to_others
lazy from rubricator.db.schema import list_applied_migrations, list_available_migrations, reject_unknown_migrations


@click.command("check")
@click.option("--deploy", is_flag=True, help="Also check the settings of a site behind an HTTPS proxy.")
def check_installation(deploy: bool) -> None:
    """Check the settings, the database and the broker."""
    startup.initialize_process(upgrade=False)
    applied_migrations = list_applied_migrations()
    reject_unknown_migrations(applied_migrations, "The database")
    if applied_migrations == list_available_migrations():
        state = "up to date"
    else:
        state = "to be upgraded by the next command" if applied_migrations else "new"
    click.echo(f"Data folder: {settings.DATA_DIRECTORY}")
    click.echo(f"Database: {connection.display_name}, {state}")
    click.echo(f"Broker: {_check_redis(settings.BROKER_URL) if settings.BROKER_URL else 'a table in the database'}")
    if problems := _list_configuration_problems(deploy):
        raise UserError("\n".join(problems))
    click.echo("No problems found.")


def _list_configuration_problems(deploy: bool) -> list[str]:
    problems = []
    if is_accessible_to_others(settings.DATA_DIRECTORY):
        problems.append("Others can open the data folder. Set RUBRICATOR_DATA to a folder of its own that you own.")
    if deploy and not settings.PUBLIC_URL.startswith("https:"):  # Django's own checks would advise editing settings.py
        problems.append("The site is not on HTTPS. Put a proxy in front, and set RUBRICATOR_URL to its https address.")
    else:
        problems += [
            f"{message.msg} {message.hint or ''}".strip()
            for message in checks.run_checks(include_deployment_checks=deploy)
            if not message.is_silenced() and message.is_serious(checks.WARNING)
        ]
    return problems


def _check_redis(url: str) -> str:
    """Connect to the broker, and return its display name."""
    try:
        with Connection(url, transport_options={"socket_connect_timeout": 5, "socket_timeout": 5}) as broker:
            broker.connect()
    except Exception as error:
        raise UserError(f"Redis cannot be used: {str(error).rstrip('.')}. Check RUBRICATOR_BROKER_URL.") from None
    return "Redis"
