"""Queries over a collection's members."""

from django.contrib.auth.models import User
from django.db.models import Q

from corpus.models import Collection, Membership, Role
from rubricator.accounts.selectors import get_account_versions


def list_pending_invitees(collection: Collection, admin: User) -> set[int]:
    """Return the ids of the members for whom `admin` may issue a new invitation link.

    They have never signed in, and the link grants no access that `admin` lacks.
    """
    members = User.objects.filter(pk__in=collection.memberships.values("user"), last_login=None, is_active=True)
    if not admin.is_superuser:
        administered = Membership.objects.filter(user=admin, role=Role.ADMIN).values("collection")
        other_memberships = Membership.objects.filter(collection__deleted=False).exclude(collection__in=administered)
        members = members.exclude(Q(is_superuser=True) | Q(pk__in=other_memberships.values("user")))
    return {user.pk for user in members if not user.has_usable_password()}


def list_memberships(collection: Collection, admin: User) -> list[tuple[Membership, str | None]]:
    """Return each membership, highest role first, with its account's version if `admin` may renew its invitation."""
    memberships = list(collection.memberships.select_related("user").order_by("-role", "user__username"))
    invitee_ids = list_pending_invitees(collection, admin)
    versions = get_account_versions(member.user for member in memberships if member.user_id in invitee_ids)
    return [(member, versions.get(member.user_id)) for member in memberships]
