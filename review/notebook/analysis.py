"""The state that `find_label_issues` hands to its result."""

from typing import NamedTuple

import numpy as np

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.inputs.documents import Documents
from classify.estimators.inputs.labels import EncodedLabels
from corpus.text.index import TokenIndex
from review.ranking.ranker import RankingOutput


class Analysis(NamedTuple):
    """What `LabelIssues` derives its columns from. Document ids in `output` are input rows."""

    documents: Documents
    token_index: TokenIndex  # of all input rows
    labels: EncodedLabels
    is_verified: np.ndarray  # (input rows,) bool
    rows: np.ndarray  # the input rows of `dataset`: those with both labels and text
    dataset: Dataset
    output: RankingOutput
    is_single_label: bool
    predicted_columns: dict[int, list[int]]  # by input row, for the rows with text and no labels
    embeddings: np.ndarray | None  # (input rows, dimensions)
