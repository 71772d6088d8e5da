"""Tiny static embedding models in the Model2Vec format."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from tests.support.factories import TOPIC_WORDS

# Further words that the model knows. `NEWS` lacks the first two of each topic.
SYNONYMS = {"Grain": ["rye", "oat", "farmer"], "Ships": ["ferry", "yacht"], "Money": ["cash", "debt"]}


def write_static_model(directory, word_groups=None, seed=0):
    """Write a unigram model in which the words of a group are close. It spells other words with letters."""
    word_groups = word_groups or [[topic.lower(), *TOPIC_WORDS[topic], *SYNONYMS[topic]] for topic in TOPIC_WORDS]
    rng, letters = np.random.default_rng(seed), ["<unk>", "▁", *string.ascii_lowercase, *string.digits]
    vocabulary = [(letter, -10.0) for letter in letters] + [
        (f"▁{word}", -5.0) for group in word_groups for word in group
    ]
    weights = [rng.normal(0, 0.05, (len(letters), 32))]
    weights += [rng.normal(0, 1, 32) + rng.normal(0, 0.3, (len(group), 32)) for group in word_groups]
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=0))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(directory / "tokenizer.json"))
    save_file({"embeddings": np.vstack(weights, dtype=np.float32)}, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps({"model_type": "model2vec", "normalize": True}))
    return directory
