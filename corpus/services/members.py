"""Inviting members and changing their roles, with optimistic concurrency checks."""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.models import Collection, Membership, Role
from corpus.selectors.members import list_pending_invitees
from rubricator.accounts.services import create_account, create_link, lock_account
from rubricator.core.exceptions import UserError
from rubricator.submissions.services import check_version


def set_role(collection: Collection, user: User, role: Role | None) -> None:
    """`role=None` removes the membership. The user's decisions are retained."""
    if role is None:
        Membership.objects.filter(collection=collection, user=user).delete()
    else:
        Membership.objects.update_or_create(collection=collection, user=user, defaults={"role": role})


@transaction.atomic
def invite_member(collection: Collection, name: str, role: Role, secret: str) -> None:
    """Create an account and its link. An existing account gets no link, which would expose its other collections."""
    user = create_account(name)
    set_role(collection, user, role)
    create_link(user, secret)


@transaction.atomic
def add_member(collection: Collection, user: User, role: Role) -> None:
    collection.lock()
    if collection.memberships.filter(user=user).exists():
        raise UserError(_("%s is already a member. Change their role in the list above.") % user.username)
    set_role(collection, user, role)


@transaction.atomic
def change_role(collection: Collection, admin: User, user: User, role: Role | None, expected_role: str) -> None:
    """`role=None` removes the member."""
    if user == admin and not user.is_superuser and role != Role.ADMIN:
        raise UserError(_("Ask another admin to change your own role."))
    collection.lock()
    current_role = collection.memberships.filter(user=user).values_list("role", flat=True).first()
    message = _("The role of %s changed after you opened the page, so nothing was done.") % user.username
    check_version(expected_role, current_role, message)
    set_role(collection, user, role)


@transaction.atomic
def renew_invitation(collection: Collection, admin: User, user: User, secret: str, expected_version: str) -> None:
    lock_account(user, expected_version)
    if user.pk not in list_pending_invitees(collection, admin):
        raise UserError(_("Only a site administrator can give %s a new link.") % user.username)
    create_link(user, secret)
