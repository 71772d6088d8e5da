import pytest

from tests.support.automatic_labels import get_automatic_names


def test_a_check_is_answered_applied_and_undone(collection, editor, api):
    client = api(editor)
    check = client.post("sample-checks", topic="Money", query="vessel", operation="replace").json()
    assert (check["documents"], check["next"]["add"], check["next"]["remove"]) == (20, ["Money"], ["Ships"])
    path = f"sample-checks/{check['id']}"
    assert client.post(f"{path}/apply", request_key="early").status_code == 400
    for index in range(10):
        answer = {"index": index, "version": check["next"]["document"]["version"], "request_key": f"answer-{index}"}
        check = client.post(f"{path}/answers", verdict="right", **answer).json()
    assert client.post(f"{path}/answers", verdict="right", **answer).json() == check
    assert client.post(f"{path}/answers", verdict="wrong", **answer).status_code == 409
    assert (check["right"], check["lower_bound"], check["confidence"]) == (10, pytest.approx(0.6), 0.95)

    key = check["next"]["document"]["id"]
    assert client.post(f"{path}/apply", request_key="apply").json()["labelled"] == 10
    assert client.get("documents", id=key).json()["items"][0]["automatic_labels"] == ["Money"]
    assert client.post(f"{path}/discard").status_code == 409
    assert client.post(f"{path}/undo", request_key="undo").json()["undone"]
    assert get_automatic_names(collection, key) == []


def test_a_discarded_check_is_gone(collection, editor, api):
    client = api(editor)
    path = f"sample-checks/{client.post('sample-checks', topic='Money', query='vessel').json()['id']}"
    assert (client.post(f"{path}/discard").status_code, client.get(path).status_code) == (204, 404)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "exactly one"),
        ({"query": "wheat", "formula": True}, "exactly one"),
        ({"formula": True, "operation": "remove"}, "goes only with"),
        ({"min_probability": 0.9}, "None of these documents"),
        ({"query": "vessel"}, "None of these documents"),
    ],
)
def test_an_invalid_set_is_rejected(collection, editor, api, body, message):
    response = api(editor).post("sample-checks", topic="Ships", **body)
    assert (response.status_code, message in response.json()["detail"]) == (400, True)
