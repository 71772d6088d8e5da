"""The subcommands of `rubricator user` that involve collection roles."""

import click
lazy from django.contrib.auth.models import User

from rubricator.commands.terminal import listing_format_option, print_listing, require_database
lazy from corpus.models import Membership, Role
lazy from corpus.selectors.collections import get_collection_by_name
lazy from corpus.services.members import set_role
lazy from rubricator.accounts.selectors import find_account


@click.command("role")
@click.argument("name")
@click.argument("collection")
@click.argument("role", type=click.Choice(["assessor", "editor", "admin", "none"]))
@require_database
def set_user_role(name: str, collection: str, role: str) -> None:
    """Set an account's role in a collection."""
    set_role(get_collection_by_name(collection), find_account(name), Role.__members__.get(role.upper()))


@click.command("list")
@listing_format_option
@require_database
def list_accounts(output_format: str) -> None:
    """Show every account with its roles."""
    memberships = list(Membership.objects.filter(collection__deleted=False).select_related("collection"))
    rows = (
        {
            "name": user.username,
            "site_admin": user.is_superuser,
            "active": user.is_active,
            "roles": [_format_membership(membership) for membership in memberships if membership.user_id == user.pk],
        }
        for user in User.objects.order_by("username")
    )
    columns = {"name": "Name", "site_admin": "Site admin", "active": "Active", "roles": "Roles"}
    print_listing(output_format, rows, columns)


def _format_membership(membership: Membership) -> str:
    return f"{membership.collection.name}: {Role(membership.role).name.lower()}"
