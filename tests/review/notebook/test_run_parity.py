"""The Python API and a run share their code, so they must agree."""

import pytest

from corpus.models import Document
from formulas.selectors.formulas import list_active_formulas
from review.selectors.suspects import iter_suspects
from rubricator import find_label_issues
from tests.support.factories import NEWS, import_rows, train_collection


@pytest.mark.parametrize("is_single_label", [False, True])
def test_scores_and_formulas_equal_those_of_a_run(empty, static_model, is_single_label):
    rows = [row | {"split": "train", "labels": row["labels"][:1]} for row in NEWS[:-2]]
    rows[0]["labels"] = ["Ships"]
    if not is_single_label:
        rows[::3] = [row | {"labels": sorted({*row["labels"], "Money"})} for row in rows[::3]]
    rows.sort(key=lambda row: row["labels"][0])  # a collection orders its topics by first occurrence
    import_rows(empty, rows)
    train_collection(empty)
    texts, labels, titles = ([row[field] for row in rows] for field in ("text", "labels", "title"))
    issues = find_label_issues(texts, labels, titles=titles, embeddings=static_model)

    keys = dict(Document.objects.values_list("pk", "key"))
    expected_scores = {keys[suspect.document_id]: suspect.score for suspect in iter_suspects(empty)}
    assert dict(zip((row["id"] for row in rows), issues.scores, strict=True)) == pytest.approx(
        expected_scores, abs=1e-5
    )
    assert issues.formulas == {active.topic.name: active.text for active in list_active_formulas(empty)}
