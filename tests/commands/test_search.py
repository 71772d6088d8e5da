"""`rubricator search` and `rubricator thesaurus`, in real processes."""

import json

import pytest

from tests.support.factories import NEWS


@pytest.fixture
def news(site):
    (site.directory / "news.jsonl").write_text(
        "\n".join(json.dumps(row | {"pages": index}) for index, row in enumerate(NEWS))
    )
    site.run_command("import", "news", "news.jsonl")
    return site


def test_search_prints_every_match_as_json_lines_and_the_first_few_as_a_table(news):
    assert news.read_jsonl("search", "news", "wheat", "--lacks", "grain", "--part", "train") == [
        {"id": "missing", "title": "Wheat", "labels": []}
    ]
    assert [row["id"] for row in news.read_jsonl("search", "news")] == [row["id"] for row in NEWS]
    assert news.read_jsonl("search", "news", "") == []
    assert [row["id"] for row in news.read_jsonl("search", "news", "wheat pages:19..21")] == ["grain-19"]

    table = news.run_command("search", "news", "not wheet")
    assert "Documents found: 62. These are the first 50" in table.stdout
    assert table.stderr.startswith("No document has wheet. Did you mean wheat")

    syntax_error = news.run_command("search", "news", "(wheat", check=False)
    assert (syntax_error.returncode, syntax_error.stderr) == (1, "Error: This bracket is never closed (column 1).\n")


def test_thesaurus_is_attached_from_a_directory_survives_a_failed_upload_and_is_detached(news):
    (news.directory / "terms").mkdir()
    (news.directory / "terms" / "boats.csv").write_text("name,synonyms\nBoats,vessel|tanker\n")
    assert "Concepts attached to news: 1." in news.run_command("thesaurus", "news", "terms").stdout

    result = news.run_command("thesaurus", "news", "news.jsonl", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert len(news.read_jsonl("search", "news", 'concept:"boats"')) == 20

    news.run_command("thesaurus", "news", "--detach")
    assert "The thesaurus has no" in news.run_command("search", "news", 'concept:"boats"').stderr
