"""Model fixtures. Their tests are skipped without the `encoder` extra. `.ci/try-encoder` runs them."""

import os
import shutil
from importlib.util import find_spec

import pytest

from classify.estimators.encoder.model_files import resolve_model

# Python 3.15 reports it for the types in torch's C extension, while torch is imported.
TORCH_WARNING = r"ignore:type \S+ has multiple Py_tp_\w+:DeprecationWarning"


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings(TORCH_WARNING))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others run in parallel with it."""
    items.sort(key=lambda item: not item.name.startswith("test_run_resumes_after_sigkill"))


@pytest.fixture(scope="session")
def encoder_extra():
    if not find_spec("sentence_transformers") and not os.environ.get("TEST_ENCODER"):
        pytest.skip("needs the encoder extra")


@pytest.fixture(scope="session")
def model_name(encoder_extra):
    """The name of a small pretrained model. TEST_ENCODER may name a directory that contains it."""
    return os.environ.get("TEST_ENCODER") or "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def model_files(model_name):
    return resolve_model(model_name).files


@pytest.fixture(scope="session")
def _single_layer_directory(model_files, tmp_path_factory):
    from transformers import AutoModel, AutoTokenizer

    directory = tmp_path_factory.mktemp("single_layer")
    AutoModel.from_pretrained(model_files.transformer_directory, num_hidden_layers=1, dtype="float16").save_pretrained(
        directory
    )
    AutoTokenizer.from_pretrained(model_files.transformer_directory).save_pretrained(directory)
    return directory


@pytest.fixture
def model_directory(_single_layer_directory, tmp_path):
    """A writable BERT directory without sentence-transformers files: for speed, the pretrained model's first layer."""
    return shutil.copytree(_single_layer_directory, tmp_path / "model")


@pytest.fixture
def embedded_texts(encoder_extra, monkeypatch):
    """Every text that an encoder tokenizes."""
    from classify.estimators.encoder.model import Encoder

    texts, tokenize_documents = [], Encoder.tokenize_documents

    def record_texts(self, pairs):
        pairs = list(pairs)
        texts.extend(text for _, text in pairs if text)
        return tokenize_documents(self, pairs)

    monkeypatch.setattr(Encoder, "tokenize_documents", record_texts)
    return texts
