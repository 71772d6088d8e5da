"""A hub on a loopback port, with an empty cache."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from classify.estimators.static_embeddings import download
from tests.support.static_models import write_static_model


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory` as every model. It blocks until the server's `may_respond` and `may_send` are set."""

    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, dict(self.headers)))
        hub.may_respond.wait(30)
        content = (hub.directory / self.path.rpartition("/")[2]).read_bytes()
        self.send_response(hub.status)
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.may_send.wait(30)
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch, settings):
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.directory, server.requests, server.status = write_static_model(tmp_path / "hub"), [], 200
        server.may_respond, server.may_send = threading.Event(), threading.Event()
        server.may_respond.set()
        server.may_send.set()
        server.url, settings.EMBEDDINGS = f"http://127.0.0.1:{server.server_port}", ""
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(download, "_downloads", {})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_respond.set()
        server.may_send.set()
        for pending in download._downloads.values():
            pending.result.exception(30)  # waits for its thread, which must not outlive the patches
        server.shutdown()
