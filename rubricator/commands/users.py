"""The `rubricator user` group, which manages accounts."""

import click
lazy from django.conf import settings

from rubricator.commands.lazy_commands import LazyCommands
from rubricator.commands.terminal import require_database
lazy from rubricator.accounts.selectors import find_account
lazy from rubricator.accounts.services import (
    create_token,
    invite_account,
    reset_account,
    update_account,
)

MEMBERSHIP_COMMANDS = {
    "list": "corpus.commands.members:list_accounts",
    "role": "corpus.commands.members:set_user_role",
}


@click.group("user", commands=LazyCommands(MEMBERSHIP_COMMANDS))
def user_group() -> None:
    """Manage accounts and their roles."""


@user_group.command("add")
@click.argument("name")
@click.option("--site-admin", is_flag=True, help="Sees every collection and manages accounts. The first always does.")
@require_database
def add_user(name: str, site_admin: bool) -> None:
    """Create an account, and print the one-time link that sets its password."""
    _print_link(invite_account(name, site_admin=site_admin))


@user_group.command("reset")
@click.argument("name")
@require_database
def reset_user(name: str) -> None:
    """Void an account's password, sessions and tokens, and print a link that sets a new password."""
    account = find_account(name)
    _print_link(reset_account(account))
    if not account.is_active:
        click.echo("The account is disabled: the link works after `rubricator user enable`.", err=True)


@user_group.command("disable")
@click.argument("name")
@require_database
def disable_user(name: str) -> None:
    """Sign an account out, revoke its tokens and keep it out. Its decisions stay."""
    update_account(find_account(name), active=False)


@user_group.command("enable")
@click.argument("name")
@require_database
def enable_user(name: str) -> None:
    """Let a disabled account sign in again."""
    update_account(find_account(name), active=True)


@user_group.command("token")
@click.argument("account")
@click.option("--name", default="Command line", show_default=True, help="Its name on the account's page of tokens.")
@require_database
def print_token(account: str, name: str) -> None:
    """Create an API token for ACCOUNT, and print it. It cannot be shown again."""
    click.echo(create_token(find_account(account), name))


def _print_link(path: str) -> None:
    click.echo((settings.PUBLIC_URL or "http://127.0.0.1:8000") + path)
