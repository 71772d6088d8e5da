"""Times the editor's preview request, through all of Django, while a formula is typed a letter at a time.

python -m tests.benchmarks.editor_preview CORPUS [--thesaurus FILE] [--topics N]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from rubricator import startup

TYPED_SUFFIX = ' or (title:neural and not "random forest") or lead:market*2'


def prepare_collection(corpus, thesaurus):
    from corpus.schemas.import_options import ImportOptions
    from corpus.services.imports.local_files import import_paths, open_paths
    from corpus.services.thesaurus_files import attach_thesaurus
    from rubricator.commands.terminal import wait_with_progress

    collection = import_paths("benchmark", [corpus], ImportOptions()).collection
    if thesaurus:
        wait_with_progress(attach_thesaurus(collection, None, open_paths([thesaurus])))
    collection.refresh_from_db()
    return collection


def fit_and_save_formula(collection, topic):
    """Saved as the formula in use, which spares a whole run."""
    from formulas.language.printer import to_text
    from formulas.learning.concise import ConciseLearner
    from formulas.selectors.preview import TrainSplit
    from formulas.services import save_formula

    train = TrainSplit.from_topic(collection, topic)
    learner = ConciseLearner(thesaurus=train.thesaurus)
    [formula] = learner.fit(
        train.document_set.get_subset_index(train.train_mask), train.positive_mask[train.train_mask]
    ).formulas_
    save_formula(topic, to_text(formula), None, 0)
    return to_text(formula)


def time_previews(collection, topics):
    """The wall and processor seconds of each request that gave figures: half a formula is answered far sooner."""
    from django.contrib.auth.models import User
    from django.test import Client
    from django.urls import reverse

    from corpus.models import Topic
    from corpus.selectors.labels import get_topic_sizes

    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.create_superuser("benchmark"), "django.contrib.auth.backends.ModelBackend")
    sizes = get_topic_sizes(collection)
    for topic in Topic.objects.filter(pk__in=sorted(sizes, key=sizes.get)[-topics:]):
        url = reverse("topic-formula-preview", args=[collection.pk, topic.pk])
        # The exclusion loses documents and the typing gains some, so both lists are drawn.
        text = f"({fit_and_save_formula(collection, topic)}) and not lead:new"
        for length in range(len(TYPED_SUFFIX) + 1):
            wall, processor = time.perf_counter(), time.process_time()
            response = client.post(url, {"formula": text + TYPED_SUFFIX[:length]})
            assert response.status_code == 200
            if "HX-Retarget" not in response:
                yield time.perf_counter() - wall, time.process_time() - processor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--thesaurus", type=Path)
    parser.add_argument("--topics", type=int, default=5, help="how many of the largest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(RUBRICATOR_DATA=directory, RUBRICATOR_DATABASE_URL="", RUBRICATOR_BROKER_URL="")
        startup.initialize_process()
        first, *later = time_previews(prepare_collection(options.corpus, options.thesaurus), options.topics)
    print(f"The first request, with the index loaded: {first[0] * 1000:.0f} ms. The other {len(later)}:")
    for name, seconds in zip(("wall", "processor"), zip(*later, strict=True), strict=True):
        median_ms, p95_ms, max_ms = (
            1000 * value for value in (median(seconds), quantiles(seconds, n=20)[-1], max(seconds))
        )
        print(f"{name}: median {median_ms:.0f} ms, 95% within {p95_ms:.0f} ms, slowest {max_ms:.0f} ms")


if __name__ == "__main__":
    main()
