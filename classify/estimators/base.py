"""The interface that `classify.methods.base.StoredMethod` expects of an estimator."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np


class Estimator(Protocol):
    """A multi-label classifier with scikit-learn's conventions, serialized as arrays. `X` is a `TokenIndex`."""

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is (n_documents, n_topics) bool, dense or sparse."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (n_documents, n_topics) scores; higher is more likely."""

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_documents, n_topics) bool."""

    def to_arrays(self) -> dict[str, np.ndarray]: ...

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self: ...
