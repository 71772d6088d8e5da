"""A log-linear correction of the edits' log odds, and its maximum a posteriori fit to observations."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from review.ranking.context import FEATURE_DEVIATION, FeedbackContext
from review.ranking.document_vectors import compute_cell_products, sum_cell_vectors
from review.ranking.hypotheses import NO_CELL, Hypotheses
from review.ranking.observations import Observations

_MAX_ITERATIONS = 50
_MISTAKE_ODDS = 0.05  # of keeping a wrong label; bounds the effect of rejecting one near-certain suspect
_WARMUP_COUNT = 40  # documents at which the prior has half its variance, so that no early decision dominates
_TAIL_LIMIT = 5  # log odds; the queue says little about lower ones, so slopes are not extrapolated to them
_KIND_COUNT = 4  # unlisted, addition, removal, swap
_LABEL_COUNT_BINS = 5


class PriorDeviations(NamedTuple):
    """The standard deviation of each group of weights, whose prior is Gaussian with mean 0. A 0 omits the group."""

    intercept: float = 0
    head_slope: float = 0  # of the run's positive log odds, beyond 1
    tail_slope: float = 0  # of its negative log odds
    edit_slope: float = 0  # of the log of an edit's share of its document's odds
    kind: float = 0  # by the kind of edit
    label_count: float = 0  # by the kind of edit and the number of given labels
    removed_topic: float = 0
    added_topic: float = 0
    topic_pair: float = 0
    base_score: float = 0  # of each standardized base score: the added topic's minus the removed topic's
    cluster: float = 0  # likewise
    content: float = 0  # of each topic's linear function of the document's unit vector


class EditDesign:
    """The design matrix of the edits of some rows of a context's prior, as a linear operator.

    Weights are grouped by the field names of `PriorDeviations`, and `sizes` has the length of each group.
    """

    def __init__(self, context: FeedbackContext, rows: np.ndarray, topic_buckets: np.ndarray) -> None:
        ranking = self.ranking = context.prior.select_rows(rows)
        edits = self.hypotheses = Hypotheses.from_ranking(ranking, context.is_single_label)
        cell_rows = ranking.compute_cell_rows()
        self.vectors, self.vector_rows = context.vectors, context.find_vector_rows()[rows][cell_rows]
        self.cell_buckets, self.bucket_count = topic_buckets[ranking.topic_indices], int(topic_buckets.max()) + 1
        self.features = context.cell_features.take(context.prior.list_cells(rows), axis=0)
        kinds = 2 * (edits.removed_cells != NO_CELL) + (edits.added_cells != NO_CELL)
        label_counts = np.minimum(np.bincount(cell_rows[ranking.is_given], minlength=len(rows)), _LABEL_COUNT_BINS - 1)
        removed, added = edits.gather_cells(self.cell_buckets, self.bucket_count)
        size = self.bucket_count + 1
        document_log_odds = np.log(edits.sum_by_document(np.exp(edits.log_odds)))[edits.rows]
        self.covariates = {
            "intercept": np.ones_like(edits.log_odds),
            "head_slope": np.maximum(document_log_odds, 0),
            "tail_slope": np.clip(document_log_odds, -_TAIL_LIMIT, 0),
            "edit_slope": np.maximum(edits.log_odds - document_log_odds, -_TAIL_LIMIT),
        }
        self.categories = {
            "kind": (kinds, _KIND_COUNT),
            "label_count": (kinds * _LABEL_COUNT_BINS + label_counts[edits.rows], _KIND_COUNT * _LABEL_COUNT_BINS),
            "removed_topic": (removed, size),
            "added_topic": (added, size),
            "topic_pair": (removed * size + added, size**2),
        }
        self.sizes = {name: count for name, (_, count) in self.categories.items()} | {
            **dict.fromkeys(self.covariates, 1),
            "base_score": self.features.shape[1] - 1,
            "cluster": 1,
            "content": self.bucket_count * self.vectors.shape[1],
        }

    def multiply(self, weights: dict[str, np.ndarray]) -> np.ndarray:
        """(edits,): the corrections of the log odds."""
        edits, content_weights = self.hypotheses, weights["content"].reshape(self.bucket_count, -1)
        cell_values = compute_cell_products(self.vectors, self.vector_rows, content_weights, self.cell_buckets)
        feature_weights = np.concatenate([weights["base_score"], weights["cluster"]]) / FEATURE_DEVIATION
        cell_values += np.einsum("cf,f->c", self.features, feature_weights)  # unlike `@`, this copies no features
        removed_values, added_values = edits.gather_cells(cell_values)
        corrections = added_values - removed_values
        for name, covariate in self.covariates.items():
            corrections += weights[name] * covariate
        for name, (indices, _) in self.categories.items():
            corrections += weights[name][indices]
        return corrections

    def multiply_transposed(self, values: np.ndarray) -> dict[str, np.ndarray]:
        edits = self.hypotheses
        cell_values = edits.sum_by_cell(-values, values, len(self.cell_buckets)).astype(np.float32)
        feature_sums = np.einsum("cf,c->f", self.features, cell_values) / FEATURE_DEVIATION
        content_sums = sum_cell_vectors(
            self.vectors, self.vector_rows, cell_values, self.cell_buckets, self.bucket_count
        )
        return {name: np.bincount(indices, values, count) for name, (indices, count) in self.categories.items()} | {
            **{name: np.array([values @ covariate]) for name, covariate in self.covariates.items()},
            "base_score": feature_sums[:-1],
            "cluster": feature_sums[-1:],
            "content": content_sums.ravel(),
        }


def fit_weights(
    design: EditDesign, observations: Observations, offsets: np.ndarray | float, deviations: PriorDeviations
) -> dict[str, np.ndarray]:
    """Maximize the posterior of the weights by L-BFGS. `offsets` (edits,) are added to the prior's log odds."""
    edits, (is_judged, is_accepted) = design.hypotheses, observations.classify_edits(design.hypotheses)
    scales = np.repeat([getattr(deviations, name) for name in design.sizes], list(design.sizes.values()))
    scales = scales * np.sqrt(len(observations.rows) / (len(observations.rows) + _WARMUP_COUNT))
    boundaries = np.cumsum(list(design.sizes.values()))[:-1]

    def unpack_weights(parameters: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(design.sizes, np.split((scales * parameters).astype(np.float32), boundaries), strict=True))

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = edits.log_odds + offsets + design.multiply(unpack_weights(parameters))
        odds = np.exp(np.clip(log_odds, -200, 200), dtype=float) * is_judged
        totals = 1 + edits.sum_by_document(odds)
        accepted_totals = ~observations.is_changed + edits.sum_by_document(odds * is_accepted)
        likelihoods = accepted_totals / totals
        # The posterior probability that a decision is no mistake weights its gradient.
        reliabilities = np.where(observations.is_changed, 1, likelihoods / (likelihoods + _MISTAKE_ODDS))
        errors = odds / totals[edits.rows] - odds * is_accepted / accepted_totals[edits.rows]
        sums = design.multiply_transposed(errors * reliabilities[edits.rows])
        loss = np.log(reliabilities / likelihoods).sum() + parameters @ parameters / 2
        return loss, scales * np.concatenate([sums[name] for name in design.sizes]) + parameters

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6}
    result = optimize.minimize(compute_loss, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options=options)
    return unpack_weights(result.x)
