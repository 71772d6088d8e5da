"""End-to-end workflows through the real command, with no server running."""

import json
import re
import stat
import subprocess
import sys

from rubricator.commands import main
from tests.support.factories import DEMO_DIRECTORY


def test_import_train_formulas_classify_and_export(site):
    assert "150 added" in site.run_command("import", "Новости", DEMO_DIRECTORY / "russian.jsonl").stdout
    assert "has not been trained" in site.run_command("formulas", "новости", check=False).stderr
    site.run_command("train", "новости", "--formulas", "paper", "--set", "max_conjuncts=2", "--set", "max_terms=1")
    formulas = site.read_jsonl("formulas", "новости")
    assert len(formulas) == 6
    assert all(1 <= row["terms"] <= 2 for row in formulas)

    (site.directory / "new.txt").write_text("Ракета вывела спутник на орбиту.", encoding="utf-8")
    for method in ("formula", "svm"):
        [prediction] = site.read_jsonl("classify", "новости", "new.txt", "--method", method)
        assert (prediction["id"], prediction["labels"], len(prediction["scores"])) == ("new.txt", ["Космос"], 6)

    site.run_command("export", "новости", "--output", "out.csv")
    site.run_command("import", "copy", "out.csv")
    assert site.read_jsonl("export", "copy") == site.read_jsonl("export", "новости")


def test_rejected_import_prints_one_line_and_leaves_no_collection(site):
    (site.directory / "bad.jsonl").write_text(json.dumps({"text": "fine"}) + '\n{"text": "cut')
    result = site.run_command("import", "news", "bad.jsonl", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "bad.jsonl, line 2" in result.stderr
    assert "no collection named" in site.run_command("export", "news", check=False).stderr


def test_accounts_are_managed_and_the_data_is_private(site):
    site.run_command("import", "news", DEMO_DIRECTORY / "english.jsonl")
    assert "/welcome/" in site.run_command("user", "add", "ada").stdout
    site.run_command("user", "add", "grace")
    site.run_command("user", "role", "grace", "news", "editor")
    site.run_command("user", "disable", "grace")
    assert site.read_jsonl("user", "list") == [
        {"name": "ada", "site_admin": True, "active": True, "roles": []},
        {"name": "grace", "site_admin": False, "active": False, "roles": ["news: editor"]},
    ]
    assert re.fullmatch(r"rub_[\w-]{43}\n", site.run_command("user", "token", "ada").stdout)
    data_directory = site.directory / "data"
    private_paths = [data_directory, data_directory / "secret-key", *data_directory.glob("*.sqlite3*")]
    assert [path for path in private_paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_help_does_not_import_django_numpy_or_celery():
    code = """
import sys, click
from rubricator.commands import main
for group in (main, main.commands["user"]):
    group.get_help(click.Context(group))
print(sorted({"django", "numpy", "celery"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_commands_are_registered_under_their_own_names():
    for group in (main, main.commands["user"]):
        assert [command.name for command in group.commands.values()] == list(group.commands)
