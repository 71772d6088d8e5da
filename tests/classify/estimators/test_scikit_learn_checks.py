"""scikit-learn's estimator checks. They pass numeric arrays, so an adapter writes each row as a text."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from rubricator import CombinedClassifier, FormulaClassifier

BIN_COUNT = 8


class NumericInputMixin:
    """Converts only `X`: each feature becomes words for the quantiles that it exceeds. `y` is passed on unchanged."""

    def fit(self, X, y):
        X = validate_data(self, X)
        self.bin_edges_ = np.quantile(X.astype(float), np.arange(1, BIN_COUNT) / BIN_COUNT, axis=0).T
        return super().fit(self.convert_to_texts(X), y)

    def _build_index(self, X):
        check_is_fitted(self)
        return super()._build_index(self.convert_to_texts(validate_data(self, X, reset=False)))

    def convert_to_texts(self, X):
        return [
            " ".join(
                f"f{feature}{'above' if is_above else 'below'}{edge}"
                for (feature, edge), is_above in np.ndenumerate(row[:, None] > self.bin_edges_)
            )
            for row in X
        ]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, False, True
        return tags


class NumericFormulaClassifier(NumericInputMixin, FormulaClassifier):
    pass


class NumericCombinedClassifier(NumericInputMixin, CombinedClassifier):
    pass


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # scikit-learn's own, for an infinite `y`
@parametrize_with_checks([NumericFormulaClassifier(language="en"), NumericCombinedClassifier(language="en")])
def test_estimator_checks_pass_through_adapter(estimator, check):
    check(estimator)
