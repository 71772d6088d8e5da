"""The pinned models, and finding the files of one."""

from collections.abc import Callable
from pathlib import Path

from classify.estimators.static_embeddings.download import HubModel, download_model, find_cached_directory
from classify.estimators.static_embeddings.model import TOKENIZER_FILENAME, WEIGHTS_FILENAME, StaticModel
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

ENGLISH_MODEL = HubModel("minishlab/potion-base-8M", "bf8b056651a2c21b8d2565580b8569da283cab23", 31)
MULTILINGUAL_MODEL = HubModel("minishlab/potion-multilingual-128M", "73908c3438cf03b6a01bcb9611d62b23d0726f08", 531)


def choose_hub_model(language: str) -> HubModel:
    return ENGLISH_MODEL if language == "en" else MULTILINGUAL_MODEL


def load_static_model(
    hub_model: HubModel, directory: Path | None = None, report_progress: Callable[[float], None] | None = None
) -> StaticModel:
    """Return the model, cached while its files are unchanged. Raises `UserError` if it is unavailable.

    directory: replaces the hub. It holds one model for all languages, or subdirectories named like `hub_model.name`.
    report_progress: see `download_model`. Without it, nothing is downloaded.
    """
    if directory:
        directory = directory if (directory / WEIGHTS_FILENAME).exists() else directory / hub_model.name
    elif not (directory := find_cached_directory(hub_model)):
        if not report_progress:
            raise UserError(_("The model had not been downloaded yet."))
        directory = download_model(hub_model, report_progress)
    try:
        stats = [(directory / filename).stat() for filename in (WEIGHTS_FILENAME, TOKENIZER_FILENAME)]
        return _open_model(directory, tuple((stat.st_size, stat.st_mtime_ns) for stat in stats))
    except (OSError, ValueError) as error:
        message = _("The model “%(name)s” cannot be used. %(cause)s")
        raise UserError(message % {"name": directory, "cause": error}) from None


@memoize(2)
def _open_model(directory: Path, file_versions: object) -> StaticModel:
    """`file_versions` is only part of the cache key."""
    return StaticModel(directory)
