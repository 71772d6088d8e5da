"""The encoder, its files and its fine-tuning, without the database."""

import json
import pickle
import socket
from pathlib import Path

import numpy as np
import pytest

from classify.estimators.encoder.model_files import resolve_model
from rubricator.core.exceptions import UserError

TEXTS = ["Wheat and barley were harvested.", "", "Танкер вышел из порта 🚢", "The bank raised its rates. " * 200]
PAIRS = [("", text) for text in TEXTS]


def load_encoder(model_directory, truncation="head", **options):
    files = resolve_model(str(model_directory)).files
    from classify.estimators.encoder.model import Encoder

    return Encoder(files, truncation, **options)


def update_config(path, **values):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))


def compute_reference_cosines(model_directory, prompt=None, **options):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(str(model_directory), model_kwargs={"dtype": "float32"})
    embeddings = load_encoder(model_directory, **options).embed_documents(PAIRS)
    return (embeddings * reference.encode(TEXTS, prompt=prompt, normalize_embeddings=True)).sum(axis=1)


def test_embeddings_match_sentence_transformers(model_files):
    assert compute_reference_cosines(model_files.transformer_directory, full_precision=True) == pytest.approx(
        1, abs=1e-5
    )
    assert compute_reference_cosines(model_files.transformer_directory) == pytest.approx(1, abs=2e-3)


def test_plain_bert_directory_uses_mean_pooling(model_directory):
    assert compute_reference_cosines(model_directory, full_precision=True) == pytest.approx(1, abs=1e-5)


def test_uses_declared_pooling_dense_layer_and_max_length(model_directory, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

    modules = [Transformer(str(model_directory), max_seq_length=40), Pooling(384, "cls"), Dense(384, 16), Normalize()]
    SentenceTransformer(modules=modules).save(str(tmp_path / "saved"), create_model_card=False)
    assert compute_reference_cosines(tmp_path / "saved", full_precision=True) == pytest.approx(1, abs=1e-5)
    assert load_encoder(tmp_path / "saved").embed_documents([]).shape == (0, 16)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_declared_prompt_matches_sentence_transformers(model_directory, tmp_path, include_prompt):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    modules = [Transformer(str(model_directory), max_seq_length=40), Pooling(384, include_prompt=include_prompt)]
    model = SentenceTransformer(modules=modules, prompts={"topic": "Name the topic: "}, default_prompt_name="topic")
    model.save(str(tmp_path / "saved"), create_model_card=False)
    assert compute_reference_cosines(tmp_path / "saved", full_precision=True) == pytest.approx(1, abs=1e-5)
    assert compute_reference_cosines(tmp_path / "saved", prompt="", full_precision=True).min() < 0.99


def test_e5_gets_undeclared_prompt(encoder_extra):
    encoder = load_encoder("intfloat/e5-small-v2", "head-tail")
    short, long = encoder.tokenize_documents([("Title", "wheat"), ("", "plain words " * 1000)])
    assert encoder.tokenizer.decode(short) == "[CLS] query : title wheat [SEP]"
    assert (len(long), encoder.tokenizer.decode(long[:4])) == (512, "[CLS] query : plain")


def test_only_head_tail_truncation_keeps_end_of_long_text(model_name):
    pairs = [("Title", "plain words " * 500_000 + end) for end in ("wheat", "ships")]
    encoder = load_encoder(model_name, "head-tail")
    wheat, ships = encoder.tokenize_documents(pairs)
    assert (len(wheat), (wheat != ships).nonzero().tolist()) == (256, [[254]])
    assert encoder.tokenizer.decode(wheat[[0, 1, -2, -1]]) == "[CLS] title wheat [SEP]"
    assert np.array_equal(*load_encoder(model_name, "head").tokenize_documents(pairs))


def test_special_tokens_in_text_are_not_interpreted(model_directory):
    encoder = load_encoder(model_directory)
    [tokens] = encoder.tokenize_documents([("", "a [SEP] b \ud800 \0")])
    assert tokens.tolist().count(encoder.tokenizer.sep_token_id) == 1


def test_fingerprint_depends_only_on_model_files(model_directory):
    fingerprint = resolve_model(str(model_directory)).fingerprint
    moved = model_directory.rename(model_directory.with_name("moved"))
    (moved / "README.md").write_text("Notes")
    assert resolve_model(str(moved), fingerprint=fingerprint).fingerprint == fingerprint
    with (moved / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(b"1234")
    assert resolve_model(str(moved)).fingerprint != fingerprint
    with pytest.raises(UserError, match="not those that the run began with"):
        resolve_model(str(moved), fingerprint=fingerprint)


def test_hub_timeout_fails_only_uncached_model(model_name, monkeypatch):
    from huggingface_hub import hf_api

    before = resolve_model(model_name)
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        monkeypatch.setattr(hf_api.api, "endpoint", f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}")
        monkeypatch.setattr("classify.estimators.encoder.model_files._HUB_TIMEOUT", 0.2)
        assert resolve_model(model_name) == resolve_model(model_name, before.revision, before.fingerprint) == before
        with pytest.raises(UserError, match="could not be fetched from the hub: timed out"):
            resolve_model("some/model")


class MarkerPayload:
    def __init__(self, marker_path):
        self.marker_path = marker_path

    def __reduce__(self):
        return Path.touch, (self.marker_path,)


def write_modules(model_directory, *modules):
    entries = [("sentence_transformers.models.Transformer", ""), *modules]
    (model_directory / "modules.json").write_text(
        json.dumps([{"type": module_type, "path": path} for module_type, path in entries])
    )


def pickle_weights(model_directory):
    (model_directory / "model.safetensors").unlink()


def pickle_dense_weights(model_directory):
    write_modules(model_directory, ("sentence_transformers.models.Dense", "dense"))
    (model_directory / "dense").mkdir()
    update_config(model_directory / "dense" / "config.json", in_features=384, out_features=4)
    (model_directory / "pytorch_model.bin").rename(model_directory / "dense" / "pytorch_model.bin")


@pytest.fixture
def marker_path(model_directory, tmp_path):
    """A file that is created if the model's module is imported or its pickle is loaded."""
    marker_path = tmp_path / "ran"
    (model_directory / "own.py").write_text(f"open({str(marker_path)!r}, 'w').close()\nclass Own: ...\n")
    (model_directory / "pytorch_model.bin").write_bytes(pickle.dumps(MarkerPayload(marker_path)))
    return marker_path


@pytest.mark.parametrize(
    ("corrupt_model", "cause"),
    [
        (
            lambda model_directory: update_config(model_directory / "config.json", auto_map={"AutoModel": "own.Own"}),
            "own code",
        ),
        (
            lambda model_directory: update_config(model_directory / "config.json", attn_implementation="some/kernel"),
            "own code",
        ),
        (
            lambda model_directory: update_config(
                model_directory / "config.json", _attn_implementation="flash_attention_2"
            ),
            "own code",
        ),
        (
            lambda model_directory: update_config(
                model_directory / "config.json", transformers_weights="pytorch_model.bin"
            ),
            "own code",
        ),
        (lambda model_directory: update_config(model_directory / "adapter_config.json"), "own code"),
        (lambda model_directory: write_modules(model_directory, ("own.Own", "")), "own code"),
        (
            lambda model_directory: write_modules(
                model_directory, ("sentence_transformers.models.Pooling", "../other")
            ),
            "in its folder",
        ),
        (pickle_weights, "Pickled weights"),
        (pickle_dense_weights, "Pickled weights"),
        (lambda model_directory: (model_directory / "config.json").write_text("{"), "config.json is damaged"),
        (lambda model_directory: (model_directory / "model.safetensors").write_text("{"), "could not be loaded"),
        (lambda model_directory: update_config(model_directory / "config.json", model_type="unheard-of"), "unheard-of"),
        (
            lambda model_directory: update_config(model_directory / "config.json", num_hidden_layers=2),
            "lacks some of its weights",
        ),
        (lambda model_directory: [path.unlink() for path in model_directory.glob("tokenizer*")], "tokenizer"),
    ],
)
def test_rejects_unsafe_or_incomplete_model(model_directory, marker_path, corrupt_model, cause):
    corrupt_model(model_directory)
    with pytest.raises(UserError, match=cause):
        load_encoder(model_directory)
    assert not marker_path.exists()


def test_optional_remote_code_is_not_executed(model_directory, marker_path):
    update_config(model_directory / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Own", "own.Own"]})
    unsafe_options = {"trust_remote_code": True, "use_safetensors": False, "weights_only": False}
    update_config(
        model_directory / "sentence_bert_config.json", model_args=unsafe_options, tokenizer_args=unsafe_options
    )
    assert load_encoder(model_directory).embed_documents(PAIRS).shape == (4, 384)
    assert not marker_path.exists()


def create_fine_tuner(model_directory):
    from classify.estimators.encoder.fine_tuning import FineTuner

    pairs = [("", f"{word} number {number}") for number in range(20) for word in ("wheat", "ship")]
    labels, encoder = np.tile(np.eye(2, dtype=bool), (20, 1)), load_encoder(model_directory, full_precision=True)
    tuner = FineTuner(encoder, lambda rows: [pairs[row] for row in rows], labels, np.arange(40) // 2, 2)
    tuner.initialize_head(encoder.embed_documents(pairs))
    return tuner


def test_resuming_from_checkpoint_matches_uninterrupted_fine_tuning(model_directory):
    uninterrupted, interrupted, resumed = (create_fine_tuner(model_directory) for _ in range(3))
    assert len(list(uninterrupted.run_updates())) == 6
    next(interrupted.run_updates())
    resumed.load_checkpoint(interrupted.export_checkpoint())
    assert len(list(resumed.run_updates())) == 5
    for name, array in uninterrupted.export_checkpoint().items():
        assert np.allclose(resumed.export_checkpoint()[name], array, atol=1e-6), name


def test_exported_weights_load_into_new_encoder(model_directory):
    tuner, new_encoder = create_fine_tuner(model_directory), load_encoder(model_directory, full_precision=True)
    frozen = new_encoder.embed_documents(PAIRS)
    list(tuner.run_updates())
    heads = tuner.export_heads()
    new_encoder.load_weights(tuner.export_weights())
    tuned = tuner.encoder.embed_documents(PAIRS)
    assert np.abs(new_encoder.embed_documents(PAIRS) - tuned).max() < np.abs(frozen - tuned).max() / 5
    assert heads.predict(new_encoder.embed_documents([("", "wheat number 77")])).toarray().tolist() == [[True, False]]
    assert len(tuner.validation_rows) == 4
    assert not set(tuner.groups[tuner.validation_rows]) & set(tuner.groups[tuner.train_rows])
