"""The peak memory of the largest process in `rubricator import`, workers included. The target is 1 GB for 500 MB.

python -m tests.benchmarks.import_memory [--format csv|jsonl] [--megabytes N] [--words N] [CORPUS]
"""

import argparse
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import generated
from tests.support.installation import create_installation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="by default, generated documents")
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--words", type=int, default=300)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory, create_installation(Path(directory)) as site:
        path = arguments.corpus.resolve() if arguments.corpus else site.directory / f"documents.{arguments.format}"
        if not arguments.corpus:
            generated.write_rows(path, generated.generate_documents(arguments.words), arguments.megabytes << 20)
        output, _ = site.start_command("import", "benchmark", path).communicate()
        print(f"{path.name}, {path.stat().st_size >> 20} MB. {output.splitlines()[-1]}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)  # the command waits for its workers, so they count
    peak = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"Peak memory of any process: {peak} MB. CPU time of all: {usage.ru_utime + usage.ru_stime:.0f} s.")


if __name__ == "__main__":
    main()
