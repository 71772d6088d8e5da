"""A pretrained transformer that embeds texts. Requires the encoder extra."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
import transformers
from sentence_transformers.sentence_transformer import modules

from classify.estimators.encoder.model_files import ModelFiles, summarize_error
from classify.estimators.encoder.truncation import tokenize_truncated
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

MAX_SEQUENCE_LENGTH = 512  # as in the paper; the cost per token grows with the sequence length
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}  # a CPU is fastest while a batch fits in its cache
# Parameters × tokens per job step: under a minute on one CPU core. Fixed, so that all runs are split identically.
_STEP_COMPUTE_BUDGET = {"cpu": 3e12, "cuda": 3e14}
_MAX_DOCUMENTS_PER_STEP = 5000
_TOKENIZER_BATCH_SIZE = 64
_SAFE_LOAD_OPTIONS = {"trust_remote_code": False, "local_files_only": True}

os.environ["USE_HUB_KERNELS"] = "NO"  # some standard architectures would download compiled code
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware supports it. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


class Encoder(torch.nn.Module):
    """Do not rename `transformer` or `layers`: torch derives the stored parameter names from them."""

    def __init__(self, model_files: ModelFiles, truncation: str, *, full_precision: bool = False) -> None:
        """Unless `full_precision`, the transformer runs in bfloat16 where the hardware supports it."""
        super().__init__()
        self.truncation = truncation
        self.lower_case = model_files.lower_case
        self.prompt = model_files.prompt
        self.device = select_device()
        dtype = torch.bfloat16 if has_bfloat16(self.device) and not full_precision else torch.float32
        try:
            self.transformer = _load_transformer(model_files, dtype)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                model_files.transformer_directory, **_SAFE_LOAD_OPTIONS
            )
            layers = [
                getattr(modules, class_name).load(str(path))
                for class_name, path in model_files.layers
                if class_name != "Normalize"
            ]
        except Exception as error:  # each library raises its own types for corrupt or unsupported files
            raise UserError(_("The model could not be loaded. %(cause)s") % {"cause": summarize_error(error)}) from None
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise UserError(_("The model has no tokenizer files."))
        self.layers = torch.nn.Sequential(*layers or [modules.Pooling(self.transformer.config.hidden_size)])
        self.max_length = min(
            model_files.max_length or MAX_SEQUENCE_LENGTH, self.tokenizer.model_max_length, self._count_positions()
        )
        self._prefix_tokens, self._suffix_tokens = self._find_special_tokens()
        self._tokenizer_lock = threading.Lock()  # the tokenizer is stateful, and the server's threads share it
        self._prompt_length = (
            len(self._prefix_tokens) + len(self._tokenize_texts([self.prompt])[0]) if self.prompt else 0
        )
        self.to(self.device).eval()

    @property
    def documents_per_step(self) -> int:
        document_cost = self.transformer.num_parameters(exclude_embeddings=True) * self.max_length
        return int(np.clip(_STEP_COMPUTE_BUDGET[self.device.type] / document_cost, 16, _MAX_DOCUMENTS_PER_STEP))

    def load_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        """`arrays` come from `FineTuner.export_weights`."""
        for name, array in arrays.items():
            self.get_parameter(name).detach().copy_(torch.from_numpy(array))

    def embed_documents(
        self, pairs: Iterable[tuple[str, str]], report_progress: Callable[[float], None] | None = None
    ) -> np.ndarray:
        """(documents, dimensions) float32, L2-normalized, from (title, text) pairs. Progress is a fraction."""
        tokens = self.tokenize_documents(pairs)
        if not tokens:
            return self.embed_documents([("", "")])[:0]
        lengths = np.array([len(sequence) for sequence in tokens])
        order, batches, embedded_token_count = np.argsort(-lengths, kind="stable"), [], 0
        with torch.inference_mode():
            for rows in _iter_batches(order, lengths, _BATCH_TOKENS[self.device.type]):
                batches.append(self([tokens[row] for row in rows]).cpu().numpy())
                embedded_token_count += lengths[rows].sum()
                if report_progress:
                    report_progress(float(embedded_token_count / lengths.sum()))
        vectors = np.concatenate(batches)[np.argsort(order)]
        if not np.isfinite(vectors).all():
            raise UserError(_("The model gives values that are not numbers. Its weights may be damaged."))
        return vectors

    def tokenize_documents(self, pairs: Iterable[tuple[str, str]]) -> list[torch.Tensor]:
        """Each document's input ids. Only a few untruncated texts are in memory at a time."""
        texts = (self.prompt + (f"{title}\n{text}" if title else text) for title, text in pairs)
        max_length, sequences = self.max_length - len(self._prefix_tokens) - len(self._suffix_tokens), []
        while block := list(islice(texts, _TOKENIZER_BATCH_SIZE)):
            for token_ids in tokenize_truncated(self._tokenize_texts, block, max_length, self.truncation):
                sequences.append(torch.tensor([*self._prefix_tokens, *token_ids, *self._suffix_tokens] or [0]))
        return sequences

    def forward(self, tokens: Sequence[torch.Tensor]) -> torch.Tensor:
        pad_token_id = self.tokenizer.pad_token_id or 0
        padded = torch.nn.utils.rnn.pad_sequence(list(tokens), batch_first=True, padding_value=pad_token_id)
        lengths = torch.tensor([[len(sequence)] for sequence in tokens])
        input_ids, mask = padded.to(self.device), (torch.arange(padded.shape[1]) < lengths).long().to(self.device)
        states = self.transformer(input_ids=input_ids, attention_mask=mask).last_hidden_state
        # A pooling layer with include_prompt=False leaves out the first `prompt_length` tokens.
        features = {"token_embeddings": states.float(), "attention_mask": mask, "prompt_length": self._prompt_length}
        pooled = self.layers(features)["sentence_embedding"]
        return torch.nn.functional.normalize(pooled.float())

    def _tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        texts = [(text.lower() if self.lower_case else text).encode(errors="replace").decode() for text in texts]
        with self._tokenizer_lock:  # a literal "[SEP]" in a document is plain text
            return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def _find_special_tokens(self) -> tuple[list[int], list[int]]:
        """Return the ids that precede a text, and those that follow it."""
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        text_positions = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
        return sample["input_ids"][: text_positions[0]], sample["input_ids"][text_positions[-1] + 1 :]

    def _count_positions(self) -> int:
        """In the RoBERTa family, position ids start after the padding index."""
        position_embeddings = getattr(getattr(self.transformer, "embeddings", None), "position_embeddings", None)
        padding_index = getattr(position_embeddings, "padding_idx", None)
        position_count = getattr(self.transformer.config, "max_position_embeddings", 0) or MAX_SEQUENCE_LENGTH
        return min(position_count - (0 if padding_index is None else padding_index + 1), MAX_SEQUENCE_LENGTH)


def _load_transformer(model_files: ModelFiles, dtype: torch.dtype) -> Any:
    config = transformers.AutoConfig.from_pretrained(model_files.transformer_directory, **_SAFE_LOAD_OPTIONS)
    model_class = transformers.AutoModelForTextEncoding if config.is_encoder_decoder else transformers.AutoModel
    transformer, loading_info = model_class.from_pretrained(
        model_files.transformer_directory,
        use_safetensors=True,
        dtype=dtype,
        output_loading_info=True,
        **_SAFE_LOAD_OPTIONS,
    )
    # transformers would initialize missing weights randomly. BERT's pooler is unused.
    if missing := sorted(name for name in loading_info["missing_keys"] if "pooler" not in name):
        raise UserError(_("It lacks some of its weights, such as %(name)s.") % {"name": missing[0]})
    return transformer


def _iter_batches(order: np.ndarray, lengths: np.ndarray, batch_tokens: int) -> Iterator[np.ndarray]:
    """Batches of about `batch_tokens` tokens. `order` is by descending length, which minimizes padding."""
    start = 0
    while start < len(order):
        batch_size = max(batch_tokens // lengths[order[start]], 1)
        yield order[start : start + batch_size]
        start += batch_size
