"""What `restore --replace` preserves from the replaced database."""

import json
import re
from pathlib import Path

from tests.operation.helpers import SECOND_BACKUP, run_python, sqlite_only


def read_access(site, setup_call=""):
    return json.loads(run_python(site, f"from tests.operation.access import *\n{setup_call}\nprint_access()"))


def test_restore_preserves_revocations_and_is_reversible_from_the_saved_copy(site, tmp_path):
    assert "is kept in" not in site.run_command("restore", SECOND_BACKUP).stdout
    expected = read_access(site, "add_tokens_and_administrator()")
    site.run_command("backup", tmp_path / "monday")
    revoked = read_access(site, "revoke_access()")

    output = site.run_command("restore", tmp_path / "monday", "--replace").stdout
    expected["ada"] |= {"tokens": []}
    expected["grace"] |= {"password": "changed", "flags": ["is_active"], "roles": {"News": 1, "Новости": 3}}
    expected["alan"] |= {"password": revoked["alan"]["password"], "roles": {"Новости": 1}}
    expected["edsger"] |= {"flags": [], "tokens": []}
    expected["invited"] |= {"password": revoked["invited"]["password"], "link_count": 0}
    assert read_access(site) == expected
    assert output.splitlines()[3:] == [
        "ada: token “script” revoked.",
        "grace: not a site administrator; password changed; lower role in “News”.",
        "alan: password reset, so it needs a new link; removed from “News”.",
        "edsger: disabled; token “edsger-token” revoked.",
        "invited: password changed; one-time link no longer valid.",
    ]

    copy = Path(re.search("is kept in (.*)", output)[1])
    assert copy.stat().st_mode & 0o777 == 0o600
    site.run_command("restore", copy, "--replace", "--restore-access")
    assert read_access(site) == revoked
    assert len(list(copy.parent.glob("before-restore-*"))) == 2


@sqlite_only
def test_backup_newer_than_the_database_keeps_its_passwords(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("restore", SECOND_BACKUP))
    read_access(site, "revoke_access()")
    site.run_command("backup", tmp_path / "newer")
    site.run_command("restore", SECOND_BACKUP, "--replace", "--restore-access")
    assert "revoked since, for: grace." in site.run_command("restore", tmp_path / "newer", "--replace").stdout
    assert read_access(site)["grace"]["password"] == "changed"
