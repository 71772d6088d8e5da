"""Migration of a database with one document row per import. See `tests.operation.test_second_backup`."""

import json

from tests.operation.helpers import SECOND_BACKUP, run_python

SCRIPT = """
import json
from corpus.models import Collection, Document, PendingChange
from corpus.services.recomputation import resume_changes
from corpus.services.withdrawal import restore_import, withdraw_import
from tests.support.factories import run_queued_steps

collection = Collection.objects.get(name="News")

def read_state():
    run_queued_steps()
    documents = Document.objects.in_use(collection).with_text_and_labels()
    return {row.key: [row.content.text, sorted(topic.name for topic in row.topics)] for row in documents}

states = {"before": read_state()}
resume_changes()
states["upgraded"] = read_state()
imports = list(collection.imports.order_by("position"))
for imported in imports[1:]:
    withdraw_import(imported)
states["first import"] = read_state()
for imported in reversed(imports):
    if imported.state == "published":
        restore_import(imported)
states["as before"] = read_state()
for imported in imports:
    restore_import(imported)
states["all imports"] = read_state()
rows = Document.objects.filter(collection=collection, key="again-0")
states["rows"] = [sorted(set(row.decisions.values_list("action__kind", flat=True))) for row in rows]
states["pending"] = PendingChange.objects.count()
print(json.dumps(states))
"""


def test_migrated_imports_can_be_withdrawn_and_restored_and_corrections_are_recovered(site, snapshots):
    snapshots.prepare_site(site, ("restore", SECOND_BACKUP))
    states = json.loads(run_python(site, SCRIPT))
    before, first_import, all_imports = states["before"], states["first import"], states["all imports"]
    text, labels_before_upgrade = before["again-0"]
    assert (labels_before_upgrade, states["rows"], states["pending"]) == (["Money"], [["audit", "review"]], 0)
    assert states["upgraded"] == states["as before"] == before | {"again-0": [text, ["Ships"]]}

    assert before["grain-0"][0].endswith("third version.") and "version" not in first_import["grain-0"][0]
    assert (before["money-0"][1], first_import["money-0"][1]) == (["Ships"], ["Money"])
    assert all_imports["money-1"] == ["A text sent by mistake.", ["Grain"]]
    assert all_imports["january-only"][1] == ["Weather"]


def test_a_command_sees_the_recomputed_labels_with_no_worker(site, snapshots):
    snapshots.prepare_site(site, ("restore", SECOND_BACKUP))
    assert {row["id"]: row["labels"] for row in site.read_jsonl("export", "News")}["again-0"] == ["Ships"]
