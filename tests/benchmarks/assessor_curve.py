"""Errors found against documents read by a simulated assessor, beside cleanlab. Needs the `benchmarks` extra.

python -m tests.benchmarks.assessor_curve CORPUS ERRORS [--share 0.2] [--mistake-rates 0 0.1] [--svg FILE]

ERRORS has an `id`, `labels` and `true_labels` for each document to use. Both methods are refitted five times, at equal
intervals, to the labels as the assessor has left them. Ours is also updated after every ten decisions. An assessor's
mistake keeps a wrong label, or replaces a right one. An error counts as found only if the assessor corrects it.
"""

import argparse
from html import escape
from pathlib import Path

import numpy as np

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.out_of_fold import OutOfFoldResult
from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from corpus.single_label import is_single_label_matrix
from corpus.text.index import TokenIndex
from corpus.text.languages.detection import detect_language
from corpus.text.tokenizer import split_words
from review.ranking.feedback import Feedback
from review.ranking.feedback_model import compute_ranking_update
from review.ranking.ranker import rank_label_errors
from tests.benchmarks.corpora import read_rows
from tests.benchmarks.ranking_quality import score_with_cleanlab

REFIT_COUNT = 5
PAGE_SIZE = 10  # documents read between updates
PANEL_WIDTH, PLOT_WIDTH, PLOT_HEIGHT, LEFT_MARGIN, TOP_MARGIN = 400, 310, 230, 62, 66
FONT_STYLE = 'font-family="sans-serif" font-size="13"'
LINE_STYLES = {
    "Rubricator": 'stroke="#1a5fb4" stroke-width="2.5"',
    "cleanlab, refitted five times": 'stroke="#b5480a" stroke-width="2" stroke-dasharray="7 4"',
    "random order": 'stroke="#666" stroke-width="1.5" stroke-dasharray="2 3"',
}


def load_dataset(corpus_path, errors_path, use_embeddings=True):
    """Return a `Dataset` as a run builds it, and the true labels."""
    rows_by_id = {row["id"]: row for row in read_rows(corpus_path)}
    rows = [rows_by_id[row["id"]] | row for row in read_rows(errors_path)]
    topics = sorted({topic for row in rows for topic in row["labels"] + row["true_labels"]})
    labels, y_true = (
        np.array([[topic in row[field] for topic in topics] for row in rows]) for field in ("labels", "true_labels")
    )
    language = detect_language([f"{row['title']} {row['text']}" for row in rows[:200]])
    index = TokenIndex.from_documents([(row["title"], row["text"]) for row in rows], language)
    dataset = Dataset.from_documents(index, labels, topic_names=topics)
    if use_embeddings:
        model = load_static_model(choose_hub_model(language), report_progress=lambda fraction: None)
        topic_embeddings = model.embed_texts(map(split_words, topics))
        dataset = dataset._replace(embeddings=model.embed_index(index), topic_embeddings=topic_embeddings)
    return dataset, y_true


def simulate_answers(labels, y_true, mistake_rate, seed):
    """(documents, topics): what the assessor would answer for each document."""
    rng, answers = np.random.default_rng(seed), y_true.copy()
    for row in np.flatnonzero(rng.random(len(labels)) < mistake_rate):
        answers[row] = labels[row]
        if (labels[row] == y_true[row]).all():
            answers[row, rng.choice(np.flatnonzero(labels[row]))] = False
            answers[row, rng.choice(np.flatnonzero(~labels[row]))] = True
    return answers


def build_feedback(labels, answers, rows):
    rows, topic_count = np.array(rows, int), labels.shape[1]
    topics, is_calibrating = np.tile(np.arange(topic_count), len(rows)), np.ones(len(rows) * topic_count, bool)
    return Feedback(rows.repeat(topic_count), topics, labels[rows].ravel(), answers[rows].ravel(), is_calibrating)


def apply_answers(labels, answers, rows):
    """Return the labels, and the verified cells, after `rows` were read."""
    is_verified = np.zeros_like(labels)
    is_verified[rows] = True
    return np.where(is_verified, answers, labels), is_verified


def select_unread_rows(scores, rows, count):
    order = np.argsort(-scores, kind="stable")
    return order[~np.isin(order, rows)][:count].tolist()


def review_with_rubricator(dataset, answers, stops):
    """Return the rows in the order read, and each one's score when it was chosen. A run precedes each stop."""
    labels, rows, chosen_scores = dataset.labels.toarray(), [], []
    for stop in stops:
        current_labels, is_verified = apply_answers(labels, answers, rows)
        current = Dataset.from_documents(dataset.token_index, current_labels, is_verified, *dataset[3:])
        output = rank_label_errors(
            current,
            OutOfFoldResult.from_dataset(current),
            feedback=build_feedback(labels, answers, rows),
            is_single_label=is_single_label_matrix(current.labels),
        )
        while len(rows) < stop:
            feedback = build_feedback(labels, answers, rows)
            scores = compute_ranking_update(output.ranking, output.context_arrays, feedback).scores
            page = select_unread_rows(scores, rows, min(PAGE_SIZE, stop - len(rows)))
            rows += page
            chosen_scores += scores[page].tolist()
    return rows, np.array(chosen_scores)


def review_with_cleanlab(dataset, answers, stops, C):
    labels, rows = dataset.labels.toarray(), []
    for stop in stops:
        scores = score_with_cleanlab(dataset.token_index, apply_answers(labels, answers, rows)[0], C)
        rows += select_unread_rows(scores, rows, stop - len(rows))
    return rows


def compare_methods(dataset, y_true, read_count, mistake_rate, seed):
    """Print a table, and return the cumulative errors found by each method."""
    labels = dataset.labels.toarray()
    answers = simulate_answers(labels, y_true, mistake_rate, seed)
    is_changed = (answers != labels).any(axis=1)
    is_found = is_changed & (answers == y_true).all(axis=1)
    stops = np.linspace(0, read_count, REFIT_COUNT + 2).astype(int)[1:]
    rows, scores = review_with_rubricator(dataset, answers, stops)
    peer_curves = [np.cumsum(is_found[review_with_cleanlab(dataset, answers, stops, C)]) for C in (1, 10)]
    curves = np.cumsum(is_found[rows]), max(peer_curves, key=np.sum), is_found.mean() * np.arange(1, read_count + 1)
    curves, checkpoints = dict(zip(LINE_STYLES, curves, strict=True)), np.arange(1, 5) * read_count // 4
    print(f"\nMistake rate {mistake_rate}; {(labels != y_true).any(axis=1).sum()} of {len(labels)} documents are wrong")
    print(f"{'documents read':32}", *(f"{count:6}" for count in checkpoints))
    for name, curve in curves.items():
        print(f"{name:32}", *(f"{count:6.0f}" for count in curve[checkpoints - 1]))
    ratios = np.cumsum(scores)[checkpoints - 1] / np.cumsum(is_changed[rows])[checkpoints - 1]
    print(f"{'our predicted / changed':32}", *(f"{ratio:6.2f}" for ratio in ratios), flush=True)
    return curves


def render_panel(curves, title, max_count):
    """SVG elements with the origin at the plot's top left corner."""
    read_count = len(curves["Rubricator"])
    yield f'<text x="0" y="-14" font-weight="bold">{escape(title)}</text>'
    for fraction in np.linspace(0, 1, 5):
        x, y = fraction * PLOT_WIDTH, (1 - fraction) * PLOT_HEIGHT
        yield f'<path d="M0 {y}H{PLOT_WIDTH}" stroke="#ddd"/>'
        yield f'<text x="-6" y="{y + 4}" text-anchor="end">{fraction * max_count:,.0f}</text>'
        yield f'<text x="{x}" y="{PLOT_HEIGHT + 18}" text-anchor="middle">{fraction * read_count:,.0f}</text>'
    yield f'<text x="{PLOT_WIDTH / 2}" y="{PLOT_HEIGHT + 38}" text-anchor="middle">documents read</text>'
    yield f'<text transform="translate(-48 {PLOT_HEIGHT / 2}) rotate(-90)" text-anchor="middle">errors found</text>'
    counts = np.linspace(0, read_count, 101).astype(int)
    for name, curve in curves.items():
        heights = PLOT_HEIGHT * (1 - np.append(0, curve)[counts] / max_count)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(counts * PLOT_WIDTH / read_count, heights, strict=True))
        yield f'<polyline points="{points}" fill="none" {LINE_STYLES[name]}/>'
        yield f'<text x="{PLOT_WIDTH - 2}" y="{heights[-1] - 7:.1f}" text-anchor="end">{curve[-1]:,.0f}</text>'


def render_svg(curves_by_rate):
    width, height = PANEL_WIDTH * len(curves_by_rate), TOP_MARGIN + PLOT_HEIGHT + 50
    top_count = 1.05 * max(curve[-1] for curves in curves_by_rate.values() for curve in curves.values())
    step = 4 * 10 ** max(int(np.log10(top_count + 1)) - 1, 0)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {FONT_STYLE}>',
        "<title>Errors found against documents read</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    x = LEFT_MARGIN
    for name, style in LINE_STYLES.items():
        elements.append(f'<path d="M{x} 16h28" {style}/><text x="{x + 34}" y="20">{name}</text>')
        x += 60 + 7 * len(name)
    for panel_index, (rate, curves) in enumerate(curves_by_rate.items()):
        title = f"The assessor is wrong {rate:.0%} of the time" if rate else "The assessor is always right"
        elements.append(f'<g transform="translate({LEFT_MARGIN + panel_index * PANEL_WIDTH} {TOP_MARGIN})">')
        elements += [*render_panel(curves, title, np.ceil(top_count / step) * step), "</g>"]
    return "\n".join([*elements, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("errors")
    parser.add_argument("--share", type=float, default=0.2, help="of the documents to read")
    parser.add_argument("--mistake-rates", type=float, nargs="+", default=[0, 0.1])
    parser.add_argument("--no-embeddings", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--svg", type=Path, metavar="FILE")
    options = parser.parse_args()
    dataset, y_true = load_dataset(options.corpus, options.errors, not options.no_embeddings)
    read_count = int(options.share * len(y_true))
    curves = {rate: compare_methods(dataset, y_true, read_count, rate, options.seed) for rate in options.mistake_rates}
    if options.svg:
        options.svg.write_text(render_svg(curves), "utf-8")


if __name__ == "__main__":
    main()
