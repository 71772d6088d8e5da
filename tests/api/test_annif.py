"""The official Annif client against a real server."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from annif_client import AnnifClient

from tests.support.factories import DEMO_DIRECTORY
from tests.support.installation import wait_until

SPACE_TEXT = "Ракета вывела спутник на орбиту, и экипаж станции принял грузовой корабль."


def create_admin_token(link):
    """Create the administrator through `link`, then a token. Returns the site's base URL and the token."""
    with requests.Session() as session:

        def post_form(url, **form):
            session.get(url)
            return session.post(url, form | {"csrfmiddlewaretoken": session.cookies["rubricator-csrf"]})

        base_url = post_form(link, username="ada", password="a long enough phrase", again="a long enough phrase").url
        return base_url, re.search(
            r"rub_[\w-]+", post_form(base_url + "tokens/", name="Annif", request_key="one").text
        )[0]


def test_every_call_of_annif_client_works(site):
    (site.directory / "topics.tsv").write_text("<http://example.org/Space>\tКосмос\n", encoding="utf-8")
    site.run_command("topics", "Новости", "topics.tsv")
    site.run_command("import", "Новости", DEMO_DIRECTORY / "russian.jsonl")
    site.run_command("train", "Новости")
    base_url, token = create_admin_token(site.start_server("--workers", "1")[1])
    with pytest.raises(requests.HTTPError, match="401"):
        AnnifClient(f"{base_url}api/v1/").get_project("1")

    annif = AnnifClient(base_url.replace("://", f"://token:{token}@") + "api/v1/")
    assert annif.api_info["title"] == "Rubricator"
    [project] = annif.projects
    assert (project["name"], project["language"], project["is_trained"]) == ("Новости", "ru", True)
    assert annif.get_project(project["project_id"]) == project
    with pytest.raises(ValueError, match="Not Found"):
        annif.suggest("yso-en", SPACE_TEXT)

    results = annif.suggest(project["project_id"], SPACE_TEXT, limit=3)
    scores = [result["score"] for result in results]
    assert results[0] == {"uri": "http://example.org/Space", "label": "Космос", "notation": None, "score": scores[0]}
    assert 1 >= scores[0] >= scores[1] >= scores[2] > 0
    assert results[1]["uri"].startswith(f"{base_url}c/")

    documents = [{"text": SPACE_TEXT, "document_id": "a"}, {"text": ""}]
    batch = annif.suggest_batch(project["project_id"], documents, threshold=(scores[0] + scores[1]) / 2)
    assert [suggestion["document_id"] for suggestion in batch] == ["a", None]
    assert [result["label"] for result in batch[0]["results"]] == ["Космос"]

    assert annif.suggest(project["project_id"], SPACE_TEXT, limit=0) == []
    assert annif.suggest_batch(project["project_id"], []) == []
    assert annif.detect_language(SPACE_TEXT, ["en", "ru"])["results"][0]["language"] == "ru"

    def learn_documents(index):
        """Calls 2n and 2n + 1 are equal, and all calls have the first document."""
        texts = [SPACE_TEXT, f"{SPACE_TEXT} Запуск {index // 2}."]
        return annif.learn(project["project_id"], [{"text": text, "subjects": results[:2]} for text in texts])

    with ThreadPoolExecutor(6) as executor:
        assert {response.status_code for response in executor.map(learn_documents, range(6))} == {204}
    import_urls = [f"{annif.api_base}collections/{project['project_id']}/imports/{pk}" for pk in range(2, 8)]
    wait_until(lambda: all(requests.get(url).json()["job"]["state"] != "running" for url in import_urls))
    assert {requests.get(url).json()["state"] for url in import_urls} == {"published"}
    learned = [row["labels"] for row in site.read_jsonl("export", "Новости") if row["text"].startswith(SPACE_TEXT)]
    assert list(map(set, learned)) == [{"Космос", results[1]["label"]}] * 4
