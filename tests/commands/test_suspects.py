"""`rubricator suspects`, in real processes."""

import json

from tests.support.factories import NEWS


def test_suspects_are_listed_once_the_collection_is_trained(site):
    (site.directory / "news.jsonl").write_text("\n".join(map(json.dumps, NEWS)))
    site.run_command("import", "news", "news.jsonl")
    result = site.run_command("suspects", "news", check=False)
    assert (result.returncode, "Train it first" in result.stderr) == (1, True)

    site.run_command("train", "news")
    rows = site.read_jsonl("suspects", "news")
    top_changes = {row["id"]: (row["changes"][0]["action"], row["changes"][0]["topic"]) for row in rows[:2]}
    assert (top_changes, len(rows)) == ({"missing": ("add", "Grain"), "spurious": ("remove", "Grain")}, len(NEWS))
    assert all(0 <= row["changes"][0]["probability"] <= row["score"] + 1e-5 for row in rows)

    table = site.run_command("suspects", "news", "--topic", "grain", "--limit", "2").stdout
    assert "add Grain" in table and "remove Grain" in table and "ships-" not in table
