"""Run in the subprocess of a site restored from the second backup: change and print its access state."""

import json

from django.contrib.auth.models import User
from django.utils import timezone

from corpus.models import Membership, Role
from corpus.selectors.collections import get_collection_by_name
from corpus.services.collections import delete_collection
from corpus.services.members import set_role
from rubricator.accounts.models import Link, Token
from rubricator.accounts.selectors import find_account
from rubricator.accounts.services import create_token, redeem_link, reset_account, update_account


def add_tokens_and_administrator():
    for name in ("grace", "edsger"):
        create_token(find_account(name), f"{name}-token")
    User.objects.filter(username="grace").update(is_superuser=True)


def revoke_access():
    ada, grace, alan, edsger, invited = map(find_account, ("ada", "grace", "alan", "edsger", "invited"))
    news = get_collection_by_name("News")
    Token.objects.filter(user=ada).delete()
    User.objects.filter(pk=grace.pk).update(is_superuser=False, password="changed", last_login=timezone.now())
    set_role(news, grace, Role.ASSESSOR)
    set_role(news, alan, None)
    reset_account(alan)
    update_account(edsger, active=False)
    redeem_link(Link.objects.get(user=invited), "", "another long phrase")
    # A restore reverts these, because they grant access or delete a whole collection.
    User.objects.filter(username="ken").update(is_active=True, is_superuser=True)
    set_role(news, edsger, Role.ADMIN)
    delete_collection(get_collection_by_name("Новости"))


def print_access():
    accounts = {
        user.username: {
            "password": user.password,
            "flags": [name for name in ("is_active", "is_superuser") if getattr(user, name)],
            "tokens": list(Token.objects.filter(user=user).values_list("name", flat=True)),
            "link_count": Link.objects.filter(user=user).count(),
            "roles": dict(Membership.objects.filter(user=user).values_list("collection__name", "role")),
        }
        for user in User.objects.all()
    }
    print(json.dumps(accounts))
