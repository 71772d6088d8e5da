"""How well label errors are ranked among documents that are imported after a run, and after the next run.

python -m tests.benchmarks.feed_quality ERROR_FILE [DOCUMENT_COUNT]
"""

import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.metrics import average_precision_score

from tests.benchmarks.corpora import read_rows
from tests.support.installation import create_installation


def import_rows(site, rows):
    lines = (json.dumps({key: row[key] for key in ("id", "title", "text", "labels")}) for row in rows)
    (site.directory / "rows.jsonl").write_text("\n".join(lines))
    site.run_command("import", "c", "rows.jsonl")


def compute_average_precision(site, rows):
    scores = {suspect["id"]: suspect["score"] for suspect in site.read_jsonl("suspects", "c")}
    is_wrong = [set(row["labels"]) != set(row["true_labels"]) for row in rows]
    return average_precision_score(is_wrong, [scores.get(row["id"], 0) for row in rows])


def main(path, document_count="3000"):
    rows = read_rows(path)
    random.Random(0).shuffle(rows)
    rows = rows[: int(document_count)]
    run_rows, feed_rows = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    with TemporaryDirectory() as directory, create_installation(Path(directory)) as site:
        del site.environment["RUBRICATOR_EMBEDDINGS"]
        import_rows(site, run_rows)
        site.run_command("train", "c")
        import_rows(site, feed_rows)
        print(f"without a run: {compute_average_precision(site, feed_rows):.3f}")
        site.run_command("train", "c")
        print(f"after a run: {compute_average_precision(site, feed_rows):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
