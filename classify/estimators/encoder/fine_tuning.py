"""Fine-tuning for multi-label classification, as in the paper: one sigmoid per topic, with binary cross-entropy.

The head is initialized from the frozen model's `LinearHeads`, so a few hundred updates suffice. The input embeddings
stay frozen: they are most of a multilingual model's parameters, and a collection uses few of them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse

from classify.estimators.encoder.heads import HEAD_TOPIC_BATCH_SIZE, LinearHeads
from classify.estimators.encoder.model import Encoder, has_bfloat16
from classify.estimators.thresholds import choose_thresholds
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

DocumentReader = Callable[[np.ndarray], Iterable[tuple[str, str]]]  # from rows to (title, text) pairs

BATCH_SIZE = 16  # documents
LEARNING_RATE, HEAD_LEARNING_RATE = 5e-5, 1e-2
_WARMUP_FRACTION = 0.1  # of the updates; the learning rate then decays linearly to 0
_VALIDATION_FRACTION, _MAX_VALIDATION_SIZE = 0.1, 2000  # the validation documents choose the thresholds
_BATCHES_PER_BUCKET = 8  # batches that are sampled together and split by length, to reduce padding


class FineTuner:
    """Runs `total_updates` updates. After any of them, another process can resume from `export_checkpoint`."""

    def __init__(
        self, encoder: Encoder, read_documents: DocumentReader, labels: Any, groups: np.ndarray, epochs: int
    ) -> None:
        """`encoder` is float32, and is modified. `labels` is (documents, topics); duplicates share a group."""
        self.encoder = encoder
        self.read_documents = read_documents
        self.labels = sparse.csr_array(labels)
        self.groups = groups
        is_validation = _select_validation_rows(self.labels, groups)
        self.train_rows, self.validation_rows = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
        self.updates_per_epoch = -(-len(self.train_rows) // BATCH_SIZE)
        self.total_updates, self.completed_updates = epochs * self.updates_per_epoch, 0
        encoder.transformer.get_input_embeddings().requires_grad_(False)
        self.head = torch.nn.Linear(encoder.embed_documents([]).shape[1], labels.shape[1], device=encoder.device)
        encoder_parameters = {name: weight for name, weight in encoder.named_parameters() if weight.requires_grad}
        self._parameters = encoder_parameters | dict(self.head.named_parameters("head"))
        parameter_groups = [
            {"params": list(encoder_parameters.values())},
            {"params": list(self.head.parameters()), "weight_decay": 0},
        ]
        self._optimizer = torch.optim.AdamW(parameter_groups, fused=True)

    def initialize_head(self, frozen_embeddings: np.ndarray) -> None:
        """`frozen_embeddings` is (documents, dimensions), from the encoder before fine-tuning."""
        vectors = frozen_embeddings[self.train_rows]
        labels = self.labels[self.train_rows]
        groups = self.groups[self.train_rows]
        for start in range(0, labels.shape[1], HEAD_TOPIC_BATCH_SIZE):
            columns = slice(start, start + HEAD_TOPIC_BATCH_SIZE)
            heads = LinearHeads().fit(vectors, labels[:, columns], groups)
            self.head.weight.detach()[columns] = torch.from_numpy(heads.weights_.T)
            self.head.bias.detach()[columns] = torch.from_numpy(heads.biases_)

    def run_updates(self) -> Iterator[None]:
        """Yields after each update."""
        device = self.encoder.device
        for rows, tokens in self._iter_remaining_batches():
            torch.manual_seed(self.completed_updates)  # makes dropout independent of where training was resumed
            progress = (self.completed_updates + 0.5) / self.total_updates
            schedule = min(progress / _WARMUP_FRACTION, (1 - progress) / (1 - _WARMUP_FRACTION))
            for parameter_group, learning_rate in zip(
                self._optimizer.param_groups, (LEARNING_RATE, HEAD_LEARNING_RATE), strict=True
            ):
                parameter_group["lr"] = learning_rate * schedule
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                vectors = self.encoder.train()(tokens)
            y_true = torch.tensor(self.labels[rows].toarray(), dtype=torch.float32, device=device)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(self.head(vectors), y_true)
            if not loss.isfinite():
                raise UserError(_("Fine-tuning has diverged. Use this model frozen."))
            self._optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0)
            self._optimizer.step()
            self.completed_updates += 1
            yield

    def export_heads(self, report_progress: Callable[[float], None] | None = None) -> LinearHeads:
        """Thresholds are chosen on the validation documents, because the model is overconfident on the training set."""
        heads = LinearHeads()
        heads.weights_, heads.biases_ = _convert_to_numpy(self.head.weight).T, _convert_to_numpy(self.head.bias)
        topic_sizes, y_true = self.labels.sum(axis=0), self.labels[self.validation_rows]
        heads.thresholds_ = np.where(topic_sizes > 0, 0, np.inf)
        if y_true.nnz:
            embeddings = self.encoder.eval().embed_documents(self.read_documents(self.validation_rows), report_progress)
            scores = heads.decision_function(embeddings)
            heads.thresholds_ = choose_thresholds(scores, y_true, topic_sizes)
        return heads

    def export_weights(self) -> dict[str, np.ndarray]:
        """For `Encoder.load_weights`."""
        names = (name for name in self._parameters if not name.startswith("head."))
        return {name: _convert_to_numpy(self._parameters[name].half()) for name in names}

    def export_checkpoint(self) -> dict[str, np.ndarray]:
        arrays = {"done": np.array(self.completed_updates)}
        arrays |= {name: _convert_to_numpy(weight) for name, weight in self._parameters.items()}
        for parameter_index, state in self._optimizer.state_dict()["state"].items():
            arrays |= {f"optimiser {parameter_index} {name}": _convert_to_numpy(value) for name, value in state.items()}
        return arrays

    def load_checkpoint(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.completed_updates, optimizer_state = int(arrays["done"]), self._optimizer.state_dict()
        for name, weight in self._parameters.items():
            weight.detach().copy_(torch.from_numpy(arrays[name]))
        for key in arrays:
            if key.startswith("optimiser "):
                _prefix, parameter_index, name = key.split()
                optimizer_state["state"].setdefault(int(parameter_index), {})[name] = torch.from_numpy(arrays[key])
        self._optimizer.load_state_dict(optimizer_state)

    def _iter_remaining_batches(self) -> Iterator[tuple[np.ndarray, list[torch.Tensor]]]:
        """Yields rows and their input ids. The order depends only on `completed_updates`."""
        while self.completed_updates < self.total_updates:
            epoch, batch_index = divmod(self.completed_updates, self.updates_per_epoch)
            bucket_start = batch_index - batch_index % _BATCHES_PER_BUCKET
            shuffled_rows = np.random.default_rng(epoch).permutation(self.train_rows)
            rows = shuffled_rows[bucket_start * BATCH_SIZE :][: _BATCHES_PER_BUCKET * BATCH_SIZE]
            tokens = self.encoder.tokenize_documents(self.read_documents(rows))
            order = np.argsort([len(sequence) for sequence in tokens], kind="stable")
            starts = np.random.default_rng([epoch, bucket_start]).permutation(range(0, len(rows), BATCH_SIZE))
            for start in starts[batch_index - bucket_start :]:
                batch = order[start : start + BATCH_SIZE]
                yield rows[batch], [tokens[position] for position in batch]


def _select_validation_rows(labels: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """(documents,) bool, by whole groups. All false if the other documents would have no labels."""
    group_ids = np.random.default_rng(0).permutation(np.unique(groups))
    is_validation = np.isin(groups, group_ids[: min(int(len(group_ids) * _VALIDATION_FRACTION), _MAX_VALIDATION_SIZE)])
    return is_validation & bool(labels[np.flatnonzero(~is_validation)].nnz)


def _convert_to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
