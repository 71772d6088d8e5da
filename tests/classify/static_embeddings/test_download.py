import socket
import time

import pytest

from classify.estimators.static_embeddings import download
from classify.estimators.static_embeddings.model import StaticModel
from classify.estimators.static_embeddings.registry import ENGLISH_MODEL, load_static_model
from rubricator.core.exceptions import UserError


def load_english_model():
    return load_static_model(ENGLISH_MODEL, report_progress=lambda fraction: None)


def test_pinned_revision_is_downloaded_once_without_credentials_or_telemetry(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    assert load_english_model().fingerprint == StaticModel(hub.directory).fingerprint
    prefix = f"/{ENGLISH_MODEL.repository}/resolve/{ENGLISH_MODEL.revision}/"
    assert {path for _, path, _ in hub.requests} == {prefix + "tokenizer.json", prefix + "model.safetensors"}
    headers = str([headers for *_, headers in hub.requests])
    assert "hf_invented" not in headers and "agent/" not in headers
    assert download._downloads[ENGLISH_MODEL].byte_count > (hub.directory / "model.safetensors").stat().st_size
    hub.requests.clear()
    load_english_model()
    assert hub.requests == []


def test_refused_connection_fails_without_retries(hub, monkeypatch):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url + "/{filename}")
        with pytest.raises(UserError, match=r"could not be fetched.*refused"):
            load_english_model()


@pytest.mark.parametrize(("event", "timeout"), [("may_respond", "RESPONSE_TIMEOUT"), ("may_send", "STALL_TIMEOUT")])
def test_silent_hub_is_awaited_once_and_the_download_continues(hub, monkeypatch, event, timeout):
    getattr(hub, event).clear()
    monkeypatch.setattr(download, timeout, 0.5)
    fractions = []
    for _attempt in range(2):
        fractions.clear()
        with pytest.raises(UserError, match="does not respond"):
            load_static_model(ENGLISH_MODEL, report_progress=fractions.append)
    assert fractions == []
    getattr(hub, event).set()
    deadline = time.monotonic() + 30
    while not download.find_cached_directory(ENGLISH_MODEL):
        assert time.monotonic() < deadline
        time.sleep(0.02)
