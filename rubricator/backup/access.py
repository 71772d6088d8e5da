"""Preserving revocations across a restore, so that it grants no access that the replaced database had revoked.

The queries are raw SQL on columns that exist in every release, since either database can be at any migration.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.contrib.auth.hashers import is_password_usable
from django.db import connection

# (id, creation time): in another site's database, the same id may identify a different object.
Identity = tuple[int, datetime]


@dataclass
class AccountState:
    name: str
    password: str
    last_login: datetime | None
    is_active: bool
    is_superuser: bool
    tokens: dict[str, str] = field(default_factory=dict)  # names by digest
    links: set[str] = field(default_factory=set)  # digests
    roles: dict[Identity, int] = field(default_factory=dict)  # by collection


@dataclass
class AccessState:
    accounts: dict[Identity, AccountState] = field(default_factory=dict)
    collections: dict[Identity, str] = field(default_factory=dict)  # names of non-deleted collections


def read_access() -> AccessState:
    if not {"auth_user", "accounts_token", "corpus_membership"} <= set(connection.introspection.table_names()):
        return AccessState()
    accounts, collections, access = {}, {}, AccessState()
    account_query = "SELECT id, date_joined, username, password, last_login, is_active, is_superuser FROM auth_user"
    for pk, joined_at, *values in _execute_sql(f"{account_query} ORDER BY id"):
        accounts[pk] = access.accounts[pk, joined_at] = AccountState(*values)
    for pk, created_at, name in _execute_sql("SELECT id, created_at, name FROM corpus_collection WHERE NOT deleted"):
        collections[pk] = pk, created_at
        access.collections[pk, created_at] = name
    for user_id, digest, name in _execute_sql("SELECT user_id, digest, name FROM accounts_token ORDER BY id"):
        accounts[user_id].tokens[digest] = name
    for user_id, digest in _execute_sql("SELECT user_id, digest FROM accounts_link WHERE user_id IS NOT NULL"):
        accounts[user_id].links.add(digest)
    for user_id, collection_id, role in _execute_sql("SELECT user_id, collection_id, role FROM corpus_membership"):
        if collection_id in collections:
            accounts[user_id].roles[collections[collection_id]] = role
    return access


def reapply_revocations(replaced: AccessState) -> list[str]:
    """Restrict the restored accounts to what `replaced` allows too. Returns lines that report the outcome."""
    restored, report, unrestricted_names = read_access(), [], []
    for identity, account in restored.accounts.items():
        current = replaced.accounts.get(identity)
        if current is None or _has_later_login(account, current):
            unrestricted_names.append(account.name)
        elif changes := [
            *_restrict_account(identity[0], account, current),
            *_restrict_roles(identity[0], account, current, replaced),
        ]:
            report.append(f"{account.name}: {'; '.join(changes)}.")
    # Links with no user become valid again when no administrator has a usable password.
    _execute_sql("DELETE FROM accounts_link WHERE user_id IS NULL")
    if report:
        report.insert(0, "These changes since the backup still hold. To undo them too, restore with --restore-access.")
    if unrestricted_names:
        report.append(
            "Passwords, tokens, links and roles are as in the backup, so revoke again what was revoked since, for: "
            f"{', '.join(unrestricted_names)}."
        )
    return report


def _has_later_login(restored: AccountState, current: AccountState) -> bool:
    """If so, the backup is newer than the database, as when a standby copy is refreshed."""
    return bool(restored.last_login and (not current.last_login or restored.last_login > current.last_login))


def _restrict_account(user_id: int, restored: AccountState, current: AccountState) -> list[str]:
    changes = []
    if restored.is_active and not current.is_active:
        changes.append("disabled")
    if restored.is_superuser and not current.is_superuser:
        changes.append("not a site administrator")
    if restored.password != current.password:
        has_password = is_password_usable(current.password)
        changes.append("password changed" if has_password else "password reset, so it needs a new link")
    _execute_sql(
        "UPDATE auth_user SET password = %s, last_login = %s, is_active = %s, is_superuser = %s WHERE id = %s",
        current.password,
        connection.ops.adapt_datetimefield_value(current.last_login),
        restored.is_active and current.is_active,
        restored.is_superuser and current.is_superuser,
        user_id,
    )
    for digest, name in restored.tokens.items():
        if digest not in current.tokens:
            _execute_sql("DELETE FROM accounts_token WHERE digest = %s", digest)
            changes.append(f"token “{name}” revoked")
    for digest in restored.links - current.links:
        _execute_sql("DELETE FROM accounts_link WHERE digest = %s", digest)
        changes.append("one-time link no longer valid")
    return changes


def _restrict_roles(user_id: int, restored: AccountState, current: AccountState, replaced: AccessState) -> list[str]:
    """A collection that exists only in the backup is restored with all its memberships."""
    changes, condition = [], "WHERE user_id = %s AND collection_id = %s"
    for collection, role in restored.roles.items():
        if collection not in replaced.collections:
            continue
        name, current_role = replaced.collections[collection], current.roles.get(collection)
        if current_role is None:
            _execute_sql(f"DELETE FROM corpus_membership {condition}", user_id, collection[0])
            changes.append(f"removed from “{name}”")
        elif current_role < role:
            _execute_sql(f"UPDATE corpus_membership SET role = %s {condition}", current_role, user_id, collection[0])
            changes.append(f"lower role in “{name}”")
    return changes


def _execute_sql(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []
