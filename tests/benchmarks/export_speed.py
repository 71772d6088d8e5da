"""How long `rubricator export` takes, start-up included. The target is 5 s for 50,000 documents.

python -m tests.benchmarks.export_speed [--documents N] [--words N] [CORPUS]
"""

import argparse
import resource
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus.formats.writers.export import EXPORT_FORMATS
from tests.benchmarks import generated
from tests.support.installation import create_installation


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="by default, generated documents")
    parser.add_argument("--documents", type=int, default=50_000)
    parser.add_argument("--words", type=int, default=150)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory, create_installation(Path(directory)) as site:
        path = arguments.corpus.resolve() if arguments.corpus else site.directory / "documents.jsonl"
        if not arguments.corpus:
            generated.write_rows(path, islice(generated.generate_documents(arguments.words), arguments.documents))
        print(site.run_command("import", "benchmark", path).stdout.splitlines()[-1])
        print("format        wall s   CPU s      MB")
        for name in EXPORT_FORMATS:
            start_time, usage = time.perf_counter(), get_child_cpu_seconds()
            site.run_command("export", "benchmark", "--format", name, "--output", "out")
            megabytes = (site.directory / "out").stat().st_size / 1e6
            print(
                f"{name:12} {time.perf_counter() - start_time:7.1f} {get_child_cpu_seconds() - usage:7.1f} "
                f"{megabytes:7.0f}"
            )


if __name__ == "__main__":
    main()
