"""Formulas exported for a search engine, by the page, the API, the command and the editor."""

import json

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from django.urls import reverse

from corpus.commands import decorators
from corpus.selectors.snapshots import get_document_set
from formulas.dialects.registry import DIALECTS
from formulas.selectors import dialects
from formulas.selectors.formulas import get_formula_version
from formulas.services import save_formula
from review.commands.exports import export_collection
from review.selectors.exports import stream_export
from rubricator.accounts.services import create_token
from rubricator.core.exceptions import UserError
from tests.support.factories import NEWS, get_topic
from tests.support.search_engines import open_engine


def set_formula(collection, user, name, text):
    topic = get_topic(collection, name)
    save_formula(topic, text, user, get_formula_version(topic))


def parse_rows(chunks):
    return [json.loads(line) for line in b"".join(chunks).splitlines()]


def test_each_topic_with_a_formula_gets_a_query_that_runs(trained, editor):
    set_formula(trained, editor, "Grain", "wheat*9")
    set_formula(trained, editor, "Money", "")
    grain, ships = parse_rows(stream_export(trained, "formulas", "fts5"))
    with open_engine("fts5", [(row.get("title", ""), row["text"]) for row in NEWS]) as search_documents:
        assert len(search_documents(ships["query"])) == ships["matched"] - ships["missed"] + ships["extra"] > 0
        wheat_count = len(search_documents("wheat"))
    assert grain == {
        "topic": "Grain",
        "query": '{title text}: ("wheat" OR "wheats" OR "wheated" OR "wheating")',
        "formula": "wheat*9",
        "notes": ["The query cannot express these, so they are replaced: wheat*9 → wheat."],
        "documents": len(NEWS),
        "matched": 0,
        "differing": wheat_count,
        "missed": 0,
        "extra": wheat_count,
    }


def test_only_a_saved_formula_is_exported_before_the_first_run(collection, editor):
    with pytest.raises(UserError, match="has not been trained"):
        stream_export(collection, "formulas", "lucene")
    set_formula(collection, editor, "Grain", "wheat")
    assert [row["topic"] for row in parse_rows(stream_export(collection, "formulas", "lucene"))] == ["Grain"]


def test_other_exports_reject_a_dialect(collection):
    with pytest.raises(UserError, match="“fts5” is not a format for this export"):
        stream_export(collection, "current", "fts5")


def test_a_large_collection_is_sampled(collection, editor, monkeypatch):
    monkeypatch.setattr(dialects, "MAX_SAMPLE_TOKENS", len(get_document_set(collection).index.tokens) // 2 + 1)
    set_formula(collection, editor, "Grain", "wheat")
    [row] = parse_rows(stream_export(collection, "formulas", "fts5"))
    assert (row["documents"], row["differing"]) == (len(NEWS) // 2, 0)
    assert row["matched"] > 0


def test_the_page_the_api_and_the_editor_give_the_same_query(trained, editor, signed_in):
    client, headers = signed_in(editor), {"Authorization": f"Bearer {create_token(editor, 'tests')}"}
    page = BeautifulSoup(client.get(reverse("export", args=[trained.pk])).content, "html.parser")
    for name, dialect in DIALECTS.items():
        response = client.get(page.find("a", string=dialect.title)["href"])
        assert response["Content-Disposition"] == f'attachment; filename="News-formulas-{name}.jsonl"'
        rows = parse_rows(response.streaming_content)
        response = client.get(f"/api/v1/collections/{trained.pk}/export?what=formulas&format={name}", headers=headers)
        assert parse_rows(response.streaming_content) == rows
        response = client.post(
            reverse("formula-query", args=[trained.pk]), {"formula": rows[0]["formula"], "dialect": name}
        )
        text = BeautifulSoup(response.content, "html.parser").textarea.string
        assert (json.loads(text) if name == "opensearch" else text) == rows[0]["query"]


def test_the_editor_reports_invalid_input(collection, editor, signed_in):
    client, url = signed_in(editor), reverse("formula-query", args=[collection.pk])
    assert "This bracket is never closed" in client.post(url, {"formula": "(wheat", "dialect": "fts5"}).text
    assert client.post(url, {"formula": "wheat", "dialect": "sphinx"}).status_code == 400


def test_the_command_prints_the_notes_to_standard_error(collection, editor, monkeypatch):
    monkeypatch.setattr(decorators, "initialize_command", lambda: None)
    set_formula(collection, editor, "Grain", "lead:wheat")
    set_formula(collection, editor, "Ships", "vessel")
    result = CliRunner().invoke(export_collection, ["News", "--what", "formulas", "--format", "postgresql"])
    assert [row["topic"] for row in parse_rows([result.stdout_bytes])] == ["Grain", "Ships"]
    assert result.stderr == (
        f"Grain: 0 of {len(NEWS)} documents differ. "
        "The query cannot express these, so they are replaced: lead:wheat → wheat.\n"
    )
