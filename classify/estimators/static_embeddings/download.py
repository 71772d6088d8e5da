"""Downloading a pinned model into the Hugging Face cache. The requests contain only the names of its files."""

import io
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, NamedTuple

lazy from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
lazy from tqdm import tqdm

from classify.estimators.encoder.model_files import describe_download_error
from classify.estimators.static_embeddings.model import TOKENIZER_FILENAME, WEIGHTS_FILENAME
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

RESPONSE_TIMEOUT = 10.0  # seconds until the hub's first response, including name resolution
STALL_TIMEOUT = 60.0  # seconds without progress after that
_POLL_INTERVAL = 0.2  # seconds
_FILENAMES = TOKENIZER_FILENAME, WEIGHTS_FILENAME

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when `huggingface_hub` is imported


class HubModel(NamedTuple):
    repository: str
    revision: str  # a commit hash
    megabytes: int

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]


def find_cached_directory(model: HubModel) -> Path | None:
    """Makes no network request."""
    paths = [try_to_load_from_cache(model.repository, filename, revision=model.revision) for filename in _FILENAMES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def download_model(model: HubModel, report_progress: Callable[[float], None]) -> Path:
    """Wait for this process's download of `model`, starting it if necessary. Raises `UserError` on failure or timeout.

    `report_progress` takes the completed fraction. If it raises, or after a timeout, the download continues.
    """
    with _downloads_lock:
        if model not in _downloads or _downloads[model].result.done():
            _downloads[model] = _Download(model)
        download = _downloads[model]
    while not wait([download.result], _POLL_INTERVAL).done:
        if time.monotonic() > download.deadline:
            raise UserError(_("The hub does not respond."))
        report_progress(min(download.byte_count / (model.megabytes * 1e6), 1))
    if error := download.result.exception():
        raise UserError(describe_download_error(error))
    return download.result.result()


class _Download:
    """Runs in a thread, because the client has no timeout for name resolution, and retries for a long time."""

    def __init__(self, model: HubModel) -> None:
        self.result: Future[Path] = Future()
        self.byte_count, self.deadline = 0, time.monotonic() + RESPONSE_TIMEOUT
        threading.Thread(target=self._download_files, args=[model], daemon=True).start()

    def _record_progress(self, byte_count: int) -> None:
        self.byte_count += byte_count
        self.deadline = time.monotonic() + STALL_TIMEOUT

    def _download_files(self, model: HubModel) -> None:
        record_progress = self._record_progress

        class SilentProgressBar(tqdm):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"file": io.StringIO(), "disable": True})

            def update(self, byte_count: int = 1) -> None:
                record_progress(byte_count)

            def update_transfer(self, byte_count: int) -> None:
                """Xet calls this for bytes that are received but not yet written."""
                record_progress(0)

            def set_transfer_postfix_str(self, *arguments: Any, **options: Any) -> None:
                """Required with `update_transfer`."""

        try:
            # Unlike a download, this request is not retried.
            url = hf_hub_url(model.repository, TOKENIZER_FILENAME, revision=model.revision)
            get_hf_file_metadata(url, token=False, timeout=STALL_TIMEOUT)
            for filename in _FILENAMES:
                record_progress(0)
                path = hf_hub_download(
                    model.repository, filename, revision=model.revision, token=False, tqdm_class=SilentProgressBar
                )
            self.result.set_result(Path(path).parent)
        except Exception as error:  # from the hub library, its HTTP client or the file system
            self.result.set_exception(error)


_downloads: dict[HubModel, _Download] = {}
_downloads_lock = threading.Lock()
