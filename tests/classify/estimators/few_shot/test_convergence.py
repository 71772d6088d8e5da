import numpy as np

from classify.estimators.few_shot.convergence import measure_convergence
from tests.support.few_shot import CODES, describe_topics, generate_archive

ARCHIVE = generate_archive()


def measure_rows(rows):
    labels = ARCHIVE.reveal_labels(rows)
    return measure_convergence(ARCHIVE.features, describe_topics(CODES), labels, np.array(rows), single_label=True)


def test_too_few_labels_give_no_result():
    assert measure_rows(range(20)) is None


def test_redundant_labels_converge():
    convergence = measure_rows(range(120))
    assert convergence.has_converged and convergence.label_count == 120


def test_recent_labels_of_other_topics_do_not_converge():
    convergence = measure_rows([*np.flatnonzero(~ARCHIVE.y_true[:180, :2].any(axis=1)), 0, 1, 6, 7, 12, 13])
    assert not convergence.has_converged and convergence.changed_fraction > 0.1
