import json
import resource
import subprocess
import sys
import zipfile
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.db import connection
from django.db.backends.postgresql.base import DatabaseWrapper as PostgreSQL

from corpus.services.decisions import LabelUpdate, record_decisions
from rubricator.backup import archive
from rubricator.backup.backends.postgresql import COLUMN_CASTS
from rubricator.backup.services import create_backup, restore_backup
from rubricator.backup.tables import EXCLUDED_TABLES
from rubricator.core.exceptions import UserError
from tests.operation.helpers import (
    FIRST_BACKUP,
    FIRST_TOKEN,
    PASSWORD,
    create_http_session,
    requires_postgresql,
    run_expecting_error,
    run_python,
    sqlite_only,
    start_server,
    submit_form,
)
from tests.support.factories import get_document, get_topic

transactional_db_test = pytest.mark.django_db(transaction=True)


def call_site_functions(site, *function_names):
    return run_python(
        site, "from tests.operation import contents\n" + "\n".join(f"contents.{name}()" for name in function_names)
    )


def write_modified_backup(path, entry, transform):
    """Write a copy of FIRST_BACKUP to `path`, with `transform` applied to one entry."""
    with zipfile.ZipFile(FIRST_BACKUP) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, transform(source.read(name)) if name == entry else source.read(name))
    return path


def test_backup_round_trip_through_sqlite_is_lossless(site, sqlite_site, tmp_path, snapshots):
    snapshots.prepare_site(sqlite_site, ("restore", FIRST_BACKUP))
    before = call_site_functions(sqlite_site, "add_edge_case_rows", "add_taxonomy_rows", "print_all_rows")
    assert "01:30:00.000001" in before
    assert "corpus.AutomaticRemoval" in before
    add_topic_code = "from corpus.models import *; print(Topic.objects.create(collection=Collection.objects.get()).pk)"

    sqlite_site.run_command("backup", tmp_path / "one")
    site.run_command("restore", tmp_path / "one")
    assert call_site_functions(site, "print_all_rows") == before
    site.run_command("backup", tmp_path / "two")
    sqlite_site.run_command("restore", tmp_path / "two", "--replace")
    assert call_site_functions(sqlite_site, "print_all_rows") == before
    # Three topics exist and one was deleted; its id must not be reused.
    assert run_python(site, add_topic_code) == run_python(sqlite_site, add_topic_code) == "5\n"
    assert (tmp_path / "two").stat().st_mode & 0o777 == 0o600


def test_first_backup_restores_into_a_working_site(site):
    assert "Accounts: 1, documents: 62, decisions: 1." in site.run_command("restore", FIRST_BACKUP).stdout
    assert "up to date" in site.run_command("check").stdout
    assert site.read_jsonl("suspects", "news")[0]["id"] == "spurious"
    _, base_url = start_server(site)
    assert "News" in submit_form(create_http_session(), f"{base_url}/sign-in/", username="ada", password=PASSWORD).text
    decision = {"document": "missing", "version": 1, "request_key": "two", "topics": {"Ships": True}}
    response = (
        create_http_session()
        .post(f"{base_url}/api/v1/collections/1/decisions", json=decision, headers=FIRST_TOKEN)
        .json()
    )
    assert (response["action"], response["document"]["labels"]) == (2, ["Grain", "Ships"])


def test_first_backup_models_classify_until_they_are_retrained(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("restore", FIRST_BACKUP))
    text = "Wheat and barley for the farmers at harvest"
    script = f"""
from classify.methods.registry import METHODS
from classify.selectors.classification import classify_records
from corpus.formats.record import Record
from corpus.models import Collection
for method in ("combined", "svm", "compression"):
    print(*next(classify_records(Collection.objects.get(), [Record({text!r})], METHODS[method])).labels)
"""
    assert run_python(site, script).split() == ["Grain"] * 3  # unlike a command, it starts no reindexing
    (tmp_path / "new.txt").write_text(text)
    assert site.read_jsonl("classify", "news", "new.txt")[0]["labels"] == ["Grain"]
    assert site.run_command("train", "news").stdout.startswith("Run 3 ")  # run 2 followed the reindexing


def test_restore_requeues_claimed_steps(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("restore", FIRST_BACKUP))
    call_site_functions(site, "claim_training_step")
    site.run_command("backup", tmp_path / "file")
    site.run_command("restore", tmp_path / "file", "--replace")
    query_code = "print(Worker.objects.count(), list(Step.objects.claimable().values_list('attempt', 'failures')))"
    assert run_python(site, f"from rubricator.jobs.models import *; {query_code}") == "0 [(1, 0)]\n"


def test_restore_rejects_a_nonempty_or_in_use_database(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("user", "add", "grace"))
    assert "--replace" in run_expecting_error(site, "restore", FIRST_BACKUP)
    server, _ = start_server(site)
    assert "in use" in run_expecting_error(site, "restore", FIRST_BACKUP, "--replace")
    site.run_command("backup", tmp_path / "while-serving")
    assert [row["name"] for row in site.read_jsonl("user", "list")] == ["grace"]
    server.terminate()
    server.wait()
    site.run_command("restore", FIRST_BACKUP, "--replace")
    assert [row["name"] for row in site.read_jsonl("user", "list")] == ["ada"]


@transactional_db_test
def test_backup_is_a_snapshot_and_does_not_block_writes(collection, assessor, tmp_path, monkeypatch):
    write_rows, actions = archive.ArchiveWriter.write_rows, []
    missing, grain = get_document(collection, "missing").pk, get_topic(collection, "Grain").pk

    def record_decision():
        actions.append(record_decisions(collection, assessor, [LabelUpdate(missing, {grain: len(actions) % 2 == 0})]))
        connection.close()

    def write_rows_and_decide(writer, table, rows):
        row_count = write_rows(writer, table, rows)
        executor.submit(record_decision).result(timeout=30)
        return row_count

    monkeypatch.setattr(archive.ArchiveWriter, "write_rows", write_rows_and_decide)
    with ThreadPoolExecutor(1) as executor:
        tables = create_backup(tmp_path / "file").tables
    assert len(actions) == len(tables)
    assert (
        tables["corpus_action"].row_count,
        tables["corpus_decision"].row_count,
        tables["corpus_label"].row_count,
    ) == (0, 0, 62)


@transactional_db_test
def test_backup_covers_every_table_and_column_type(tmp_path):
    saved_tables = create_backup(tmp_path / "file").tables.keys()
    assert set(connection.introspection.table_names()) - saved_tables == {"django_migrations", *EXCLUDED_TABLES}
    postgresql = PostgreSQL(connection.settings_dict)
    fields = [field for model in apps.get_models() for field in model._meta.concrete_fields]
    assert {field.db_type(postgresql).partition("(")[0] for field in fields} <= COLUMN_CASTS.keys()


def test_full_disk_preserves_the_previous_backup_and_leaves_no_temp_file(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("restore", FIRST_BACKUP))
    (directory := tmp_path / "kept").mkdir()
    (directory / "file").write_bytes(FIRST_BACKUP.read_bytes())
    for command in (["backup", directory / "file"], ["restore", FIRST_BACKUP, "--replace"]):
        result = subprocess.run(
            [sys.executable, "-m", "rubricator", *command],
            env=site.environment,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
            capture_output=True,
            text=True,
            check=False,
        )
        assert (result.returncode, result.stderr[:6]) == (1, "Error:"), result.stderr
    assert [path.read_bytes() for path in directory.iterdir()] == [FIRST_BACKUP.read_bytes()]
    assert not list((tmp_path / "data").rglob("*.part"))
    assert len(site.read_jsonl("export", "news")) == 62


@transactional_db_test
def test_backup_overwrites_only_a_backup_and_only_from_a_nonempty_database(tmp_path):
    (tmp_path / "news.csv").write_text("text\n")
    with pytest.raises(UserError, match="is not a backup"):
        create_backup(tmp_path / "news.csv")
    (tmp_path / "good").write_bytes(FIRST_BACKUP.read_bytes())
    with pytest.raises(UserError, match="database is empty"):
        create_backup(tmp_path / "good")
    with pytest.raises(UserError, match="No such file or directory"):
        create_backup(tmp_path / "nowhere" / "file")


def test_invalid_files_are_rejected_without_database_access(tmp_path):
    """This test has no access to a database."""
    backup_bytes, path = FIRST_BACKUP.read_bytes(), tmp_path / "file"
    offset = backup_bytes.index(b"corpus_chunk.msgpack.zst") + 1000
    bit_flipped = backup_bytes[:offset] + bytes([backup_bytes[offset] ^ 1]) + backup_bytes[offset + 1 :]
    for data, expected_message in [
        (b"", "not a backup"),
        (b"SQLite format 3\0" + bytes(500), "not a backup"),
        (b"PK\5\6" + bytes(18), "not a backup"),
        *((backup_bytes[:length], "cut short or damaged") for length in (100, len(backup_bytes) // 2, -1)),
        (bit_flipped, "cut short or damaged"),
    ]:
        path.write_bytes(data)
        with pytest.raises(UserError, match=expected_message):
            restore_backup(path, replace=True)


def test_truncated_table_in_a_valid_archive_is_rejected(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("user", "add", "grace"))
    for transform in (lambda data: data[:-20], lambda data: zstd.compress(zstd.decompress(data)[:-20])):
        path = write_modified_backup(tmp_path / "file", "corpus_content.msgpack.zst", transform)
        assert "corpus_content is cut short or damaged" in run_expecting_error(site, "restore", path, "--replace")
    assert [row["name"] for row in site.read_jsonl("user", "list")] == ["grace"]


def test_backup_from_a_newer_release_is_rejected(tmp_path):
    def add_unknown_migration(data):
        manifest = json.loads(data)
        return json.dumps(manifest | {"migrations": [*manifest["migrations"], ["corpus", "0999_future"]]})

    with pytest.raises(UserError, match=r"newer release.*corpus\.0999_future"):
        restore_backup(write_modified_backup(tmp_path / "a", "manifest.json", add_unknown_migration))
    with pytest.raises(UserError, match=r"newer release of Rubricator \(9\.0\)"):
        restore_backup(
            write_modified_backup(
                tmp_path / "b", "rubricator-backup.json", lambda _: '{"format": 99, "release": "9.0"}'
            )
        )


@requires_postgresql
def test_postgresql_restore_rolls_back_on_an_invalid_row(site, sqlite_site, tmp_path, snapshots):
    snapshots.prepare_site(sqlite_site, ("restore", FIRST_BACKUP))
    run_python(sqlite_site, "from corpus.models import Topic; Topic.objects.update(name='x' * 999)")
    sqlite_site.run_command("backup", tmp_path / "file")
    site.run_command("user", "add", "grace")
    assert "corpus_topic" in run_expecting_error(site, "restore", tmp_path / "file", "--replace")
    assert [row["name"] for row in site.read_jsonl("user", "list")] == ["grace"]


@sqlite_only
def test_corrupt_database_can_be_replaced(site, tmp_path):
    (tmp_path / "data").mkdir()
    for suffix in ("", "-wal"):
        (tmp_path / "data" / f"rubricator.sqlite3{suffix}").write_bytes(b"rubbish" * 1000)
    assert "rubricator restore" in run_expecting_error(site, "user", "list")
    assert "cannot be read" in run_expecting_error(site, "restore", FIRST_BACKUP)
    assert (
        "revoke again what was revoked since, for: ada."
        in site.run_command("restore", FIRST_BACKUP, "--replace").stdout
    )
    assert len(site.read_jsonl("export", "news")) == 62
    [copy] = (tmp_path / "data" / "backups").glob("before-restore-*.sqlite3")
    assert copy.read_bytes() == b"rubbish" * 1000
