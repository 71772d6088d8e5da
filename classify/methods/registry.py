"""The methods that runs fit. To add one, write its estimator and its adapter, and list the adapter here."""

from classify.methods.base import Method
from classify.methods.combined import COMBINED
from classify.methods.compression import COMPRESSION
from classify.methods.encoder import ENCODER
from classify.methods.formula import FORMULA
from classify.methods.svm import SVM
from classify.run_settings import has_learned_labels
from corpus.models import Run

# By name, in display order.
METHODS: dict[str, Method] = {method.name: method for method in (FORMULA, COMBINED, SVM, COMPRESSION, ENCODER)}


def get_run_methods(run: Run | None) -> list[Method]:
    """Return the methods of `run`: all except the optional ones that are disabled or have failed.

    A run without labels has the combined method, and the formulas that editors have saved.
    """
    if run and not has_learned_labels(run):
        return [FORMULA, COMBINED]
    excluded_names = {name for name, method in METHODS.items() if method.optional}
    if run and (enabled_names := excluded_names & run.settings.keys()):
        excluded_names -= enabled_names - {failure.method for failure in run.failures.all()}
    return [method for name, method in METHODS.items() if name not in excluded_names]
