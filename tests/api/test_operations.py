import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from corpus.models import Action
from tests.support.factories import NEWS, get_label_names, run_queued_steps

ADD_GRAIN = {"document": "missing", "version": 0, "request_key": "one", "topics": {"grain": True}}


def test_only_a_site_administrator_creates_a_collection(admin, root, api):
    assert api(admin).post("/collections", name="Mine").status_code == 403
    assert api(root).post("/collections", name="Mine").status_code == 201
    assert "already a collection" in api(root).post("/collections", name="MINE").json()["detail"]
    assert [(item["name"], item["role"]) for item in api(admin).get("/collections").json()["items"]] == [
        ("News", "admin")
    ]


def test_import_runs_as_a_job_and_accepts_read_options(empty, admin, api):
    api_client, file = api(admin), SimpleUploadedFile("a.csv", b"id,story,desk\n1,Rain,a|b\n")
    response = api_client.post_form("imports", files=file, text_column="story", label_column="desk", label_separator="")
    assert (response.status_code, response.json()["job"]["state"], response.json()["job"]["lacks_worker"]) == (
        202,
        "running",
        1,
    )
    run_queued_steps()
    imported = api_client.get(f"imports/{response.json()['id']}").json()
    assert (imported["state"], imported["summary"]["added"], imported["job"]["progress"]) == ("published", 1, 1)
    assert get_label_names(empty, "1") == ["a|b"]


def test_failed_import_reports_its_error(admin, api):
    job = api(admin).post_form("imports", files=SimpleUploadedFile("a.jsonl", b'{"text": "a"}\n{"te')).json()["job"]
    run_queued_steps()
    assert "a.jsonl, line 2" in api(admin).get(f"jobs/{job['id']}").json()["error"]


def test_training_gives_formulas_suspects_and_labels_for_new_texts(collection, admin, api):
    api_client = api(admin)
    assert "has not been trained" in api_client.get("suspects").json()["detail"]
    job = api_client.post("train").json()
    assert api_client.post("train").json()["id"] == job["id"]
    run_queued_steps()
    assert api_client.get(f"jobs/{job['id']}").json()["state"] == "done"
    assert [row["topic"] for row in api_client.get("formulas").json()["items"]] == ["Grain", "Money", "Ships"]

    suspects = api_client.get("suspects", topic="Grain", limit=2).json()["items"]
    assert {item["id"]: item["changes"][0]["action"] for item in suspects} == {"missing": "add", "spurious": "remove"}

    texts = [{"id": "a", "text": "The vessel left the port with its crew."}, {"text": "\0"}]
    predictions = api_client.post("classify", documents=texts).json()
    assert (len(predictions), predictions[0]["id"], predictions[0]["labels"]) == (2, "a", ["Ships"])
    assert api_client.post("classify", documents=texts, method="guess").status_code == 400


def test_pagination_returns_each_item_once(collection, assessor, api):
    api_client, offset, ids = api(assessor), 0, []
    while offset is not None:
        page = api_client.get("documents", limit=31, offset=offset).json()
        ids, offset = ids + [row["id"] for row in page["items"]], page["next_offset"]
        assert page["items"]
    assert ids == [row["id"] for row in NEWS]


@pytest.mark.parametrize("path", ["documents", "topics", "formulas", "suspects"])
def test_query_count_is_independent_of_page_size(trained, assessor, api, path):
    api_client, query_counts = api(assessor), []
    for limit in (1, 1, 25):  # the first request fills the caches
        with CaptureQueriesContext(connection) as captured:
            api_client.get(path, limit=limit)
        query_counts.append(len(captured))
    assert query_counts[1] == query_counts[2]


def test_decision_changes_labels_and_is_idempotent(collection, assessor, api):
    first, retry = (api(assessor).post("decisions", **ADD_GRAIN).json() for _ in range(2))
    assert first == retry
    assert (first["document"]["labels"], first["document"]["version"]) == (["Grain"], 1)
    assert Action.objects.get().user == assessor
    assert api(assessor).get("documents", id="missing").json()["items"] == [first["document"]]


@pytest.mark.parametrize(
    ("overrides", "status"),
    [
        ({"request_key": "two", "topics": {"Ships": True}}, 409),
        ({"document": "ships-0"}, 409),
        ({"topics": {"Ships": True}}, 409),
        ({"topics": {"grain": False}}, 409),
        ({"version": 1}, 409),
        ({"main": "Grain"}, 409),
        ({"comment": "Another"}, 409),
        ({"request_key": "two", "version": 1, "topics": {"Weather": True}}, 400),
        ({"request_key": "two", "version": 1, "topics": {"Ships": True, "SHIPS": False}}, 400),
        ({"request_key": "two", "version": 1, "topics": {}}, 400),
        ({"request_key": "two", "document": "nowhere"}, 404),
        ({"request_key": ""}, 422),
    ],
)
def test_stale_or_invalid_decision_saves_nothing(collection, assessor, api, overrides, status):
    api(assessor).post("decisions", **ADD_GRAIN)
    assert api(assessor).post("decisions", **ADD_GRAIN | overrides).status_code == status
    assert Action.objects.count() == 1


def test_request_keys_are_scoped_to_the_user(collection, assessor, colleague, api):
    api(assessor).post("decisions", **ADD_GRAIN)
    assert api(colleague).post("decisions", **ADD_GRAIN).status_code == 409
    response = api(colleague).post("decisions", **ADD_GRAIN | {"version": 1})
    assert Action.objects.get(pk=response.json()["action"]).user == colleague


def test_an_export_is_streamed(collection, editor, api):
    response = api(editor).get("export", what="source", format="fasttext")
    assert response.streaming
    assert response.getvalue().endswith(b"__label__Money __label__Grain The bank gave a loan.\n")


def test_oversized_request_error_names_the_limit(collection, assessor, api):
    api_client, text = api(assessor), "a" * 3_000_000
    responses = [
        api_client.post("classify", documents=[{"text": text}]),
        api_client.post_form("imports", label_column=text),
    ]
    assert all("2.5 MB" in response.json()["detail"] for response in responses)


def test_a_repeated_import_request_imports_once(admin, api):
    def upload_file(content):
        return api(admin).post_form("imports", files=SimpleUploadedFile("a.csv", content), request_key="one")

    assert upload_file(b"text\nRain\n").json()["id"] == upload_file(b"text\nRain\n").json()["id"]
    assert upload_file(b"text\nSnow\n").status_code == 409
