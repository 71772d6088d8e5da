"""Resolving a model name to local files, and checking that loading them executes no code.

A model's configuration can tell the libraries to import classes, call methods and load pickles. So the configuration is
parsed here, and only allow-listed modules are loaded.
"""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy from huggingface_hub import model_info, snapshot_download, try_to_load_from_cache
lazy from huggingface_hub.utils import disable_progress_bars

from classify.estimators.encoder.prompts import choose_prompt
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

HUB_NAME_PATTERN = re.compile(r"(?P<repository>(\w[\w.-]*/)?\w[\w.-]*)(@(?P<revision>\w[\w.-]*))?", re.ASCII)
MAX_DOWNLOAD_GIGABYTES = 5
WEIGHTS_FILENAME = "model.safetensors"
_HUB_TIMEOUT = 10  # seconds
_CONFIG_PATTERNS = ["*.json", "*.txt", "*.model"]  # includes the tokenizer's files
_MODULE_TYPE_PATTERN = re.compile(r"sentence_transformers\.[a-z_.]+\.(Transformer|Pooling|Dense|Normalize)")
# Keys that load custom classes, kernels from the hub, or weights from another file.
_UNSAFE_CONFIG_KEYS = ("auto_map", "quantization_config", "transformers_weights")


@dataclass(frozen=True)
class ModelFiles:
    transformer_directory: Path
    layers: tuple[tuple[str, Path], ...]  # (class name, directory) after the transformer; if empty, mean pooling
    max_length: int | None  # in tokens, if the model declares it
    lower_case: bool
    directory: Path  # the model's root
    prompt: str = ""  # prepended to every text

    @property
    def weight_paths(self) -> list[Path]:
        return [
            self.transformer_directory / WEIGHTS_FILENAME,
            *(directory / WEIGHTS_FILENAME for class_name, directory in self.layers if class_name == "Dense"),
        ]


@dataclass(frozen=True)
class ResolvedModel:
    files: ModelFiles
    revision: str  # a commit hash on the hub; empty for a local directory
    fingerprint: str  # a digest of the files that are used, independent of their location


def require_encoder_extra() -> None:
    if not all(map(find_spec, ("torch", "sentence_transformers"))):
        raise UserError(_('The encoder is an optional extra, which is not installed. Add it: pip install ".[encoder]"'))


def is_local_directory(name: str) -> bool:
    """A relative path is treated as a hub name, regardless of the working directory's contents."""
    return Path(name).is_absolute()


def resolve_model(name: str, revision: str = "", fingerprint: str = "") -> ResolvedModel:
    """The current model or, given `revision` and `fingerprint`, exactly that one. Downloads missing files."""
    require_encoder_extra()
    try:
        if is_local_directory(name):
            model = _resolve_local_model(Path(name))
        else:
            model = _resolve_hub_model(name, revision, fingerprint)
        if fingerprint and model.fingerprint != fingerprint:
            raise UserError(_("Its files are not those that the run began with. Retrain the collection."))
        prompt = choose_prompt(name, _read_config(model.files.directory / "config_sentence_transformers.json", dict))
    except (UserError, OSError) as error:
        raise UserError(_("The model “%(name)s” cannot be used. %(cause)s") % {"name": name, "cause": error}) from None
    return replace(model, files=replace(model.files, prompt=prompt))


def summarize_error(error: BaseException) -> str:
    """The message's first line. The libraries' further lines are advice for programmers."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _resolve_local_model(directory: Path, revision: str = "") -> ResolvedModel:
    if not directory.is_dir():
        raise UserError(_("There is no such folder. Every machine that trains or classifies needs it at this path."))
    model_files = _read_model_files(directory)
    if not all(path.is_file() for path in model_files.weight_paths):
        raise UserError(
            _("It has no %(file)s. Pickled weights, such as pytorch_model.bin, could run code.")
            % {"file": WEIGHTS_FILENAME}
        )
    directories = [directory, model_files.transformer_directory, *(path for _class_name, path in model_files.layers)]
    paths = {
        path
        for module_directory in directories
        for pattern in _CONFIG_PATTERNS
        for path in module_directory.glob(pattern)
    } | {*model_files.weight_paths}
    digests = [(path.relative_to(directory).as_posix(), _get_file_digest(path)) for path in paths if path.is_file()]
    return ResolvedModel(model_files, revision, hashlib.sha256(json.dumps(sorted(digests)).encode()).hexdigest()[:32])


def _resolve_hub_model(name: str, revision: str, fingerprint: str) -> ResolvedModel:
    if not (match := HUB_NAME_PATTERN.fullmatch(name)):
        raise UserError(_("That is neither a name on the hub, such as sentence-transformers/LaBSE, nor a folder."))
    repository = match["repository"]
    if (
        revision
        and (cached_model := _find_cached_model(repository, revision))
        and cached_model.fingerprint == fingerprint
    ):
        return cached_model
    disable_progress_bars()
    requested_revision = revision or match["revision"]
    try:
        # Fails early if the hub does not respond: a download has no timeout for its first response.
        model_info(repository, revision=requested_revision, timeout=_HUB_TIMEOUT)
        # Weights are downloaded only after the configuration has been validated.
        directory = Path(
            snapshot_download(repository, revision=requested_revision, allow_patterns=["*config.json", "modules.json"])
        )
        weight_names = [path.relative_to(directory).as_posix() for path in _read_model_files(directory).weight_paths]
        download_options: dict[str, Any] = {
            "revision": directory.name,
            "allow_patterns": _CONFIG_PATTERNS + weight_names,
        }
        if not all(
            isinstance(try_to_load_from_cache(repository, weight_name, revision=directory.name), str)
            for weight_name in weight_names
        ):
            planned_files = snapshot_download(repository, dry_run=True, **download_options)
            if sum(file.file_size for file in planned_files) > MAX_DOWNLOAD_GIGABYTES << 30:
                raise UserError(
                    _("It is over %(limit)s GB. To use it all the same, download it to a folder.")
                    % {"limit": MAX_DOWNLOAD_GIGABYTES}
                )
        snapshot_download(repository, **download_options)
    except UserError:
        raise
    except Exception as error:  # from the hub library, its HTTP client or the file system
        if cached_model := _find_cached_model(repository, requested_revision):
            return cached_model
        raise UserError(describe_download_error(error)) from None
    return _resolve_local_model(directory, directory.name)


def _find_cached_model(repository: str, revision: str | None) -> ResolvedModel | None:
    """Makes no network request."""
    try:
        directory = snapshot_download(
            repository, revision=revision, allow_patterns="*config.json", local_files_only=True
        )
        return _resolve_local_model(Path(directory), Path(directory).name)
    except UserError, OSError, ValueError:
        return None


def _read_model_files(directory: Path) -> ModelFiles:
    modules = []
    for module in _read_config(directory / "modules.json", list):
        module_type, path = (str(module.get(key, "")) if isinstance(module, dict) else "" for key in ("type", "path"))
        if not (match := _MODULE_TYPE_PATTERN.fullmatch(module_type)):
            raise UserError(
                _("Its part “%(kind)s” is not a standard one, and a model’s own code is never run.")
                % {"kind": module_type}
            )
        if not re.fullmatch(r"\w*", path):
            raise UserError(_("One of its parts does not lie directly in its folder."))
        modules.append((match[1], directory / path))
    (module_type, transformer), *layers = modules or [("Transformer", directory)]
    if module_type != "Transformer" or any(module_type == "Transformer" for module_type, _path in layers):
        raise UserError(_("It is not one transformer with pooling and dense layers."))
    if not (config := _read_config(transformer / "config.json", dict)):
        raise UserError(_("It has no config.json."))
    if (
        _requires_hub_kernels(config)
        or any(map(config.get, _UNSAFE_CONFIG_KEYS))
        or (transformer / "adapter_config.json").exists()
    ):
        raise UserError(_("It needs code beyond the standard architectures, and a model’s own code is never run."))
    sentence_config = _read_config(transformer / "sentence_bert_config.json", dict)
    return ModelFiles(
        transformer,
        tuple(layers),
        sentence_config.get("max_seq_length"),
        bool(sentence_config.get("do_lower_case")),
        directory,
    )


def _requires_hub_kernels(config: dict[str, Any]) -> bool:
    """For any attention implementation other than torch's own, transformers downloads code from the hub."""
    implementations = [
        value for key, value in config.items() if "_implementation" in key and not isinstance(value, bool)
    ]
    nested_configs = [value for value in config.values() if isinstance(value, dict)]
    has_custom_kernel = any(value not in (None, "eager", "sdpa") for value in implementations)
    return has_custom_kernel or any(map(_requires_hub_kernels, nested_configs))


def _read_config(path: Path, expected_type: type) -> Any:
    """Parse a JSON file. A missing file gives an empty `expected_type`."""
    try:
        config = json.loads(path.read_bytes()) if path.is_file() else expected_type()
    except ValueError:
        config = None
    if not isinstance(config, expected_type):
        raise UserError(_("Its %(file)s is damaged.") % {"file": path.name})
    return config


def _get_file_digest(path: Path) -> str:
    stat = path.stat()
    return _compute_file_digest(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(256)
def _compute_file_digest(path: Path, cache_key: object) -> str:
    """`cache_key` is read only by `lru_cache`, so that a modified file is hashed again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_download_error(error: BaseException) -> str:
    if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403, 404):
        return _("The hub has no such model or revision, or does not give it out (HTTP %(code)d).") % {"code": status}
    return _("The model could not be fetched from the hub: %(cause)s") % {"cause": summarize_error(error)}
