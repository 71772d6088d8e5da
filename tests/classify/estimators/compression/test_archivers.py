import marshal
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pyppmd
import pytest

from classify.estimators.compression import fork_server
from classify.estimators.compression.archivers import ARCHIVER_TITLES, Archiver, ArchiverCoder, encode_lemma_lines
from classify.estimators.compression.cores import build_cores
from corpus.text.index import TokenIndex

requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="processes cannot be forked here")
CORE, DOCUMENTS = b"wheat barley harvest\n" * 20, [b"wheat harvest\n", b"tanker port\n"]


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.delattr(fork_server, "measure_sizes_unprimed")


@requires_fork
@pytest.mark.parametrize("archiver", [*map(Archiver, ARCHIVER_TITLES), Archiver(order=16, memory=1)], ids=str)
def test_primed_lengths_equal_unprimed_lengths(archiver, train_set, no_fallback):
    noise = np.random.default_rng(0).integers(97, 123, 120_000, np.uint8).tobytes()  # exceeds 1 MB of PPMd memory
    core = noise + b"".join(encode_lemma_lines(train_set.index, range(80)))
    documents = [*encode_lemma_lines(train_set.index, range(80, 83)), b"", noise[::-2]]
    assert (
        archiver.compute_code_lengths(core, documents, True).tolist()
        == archiver.compute_code_lengths(core, documents, False).tolist()
    )


def test_code_length_is_increase_in_compressed_size():
    def measure_size(text):
        encoder = pyppmd.Ppmd7Encoder(4, 128 << 20)
        return len(encoder.encode(text) + encoder.flush())

    assert Archiver(order=4).compute_code_lengths(CORE, DOCUMENTS).tolist() == [
        8 * (measure_size(CORE + document) - measure_size(CORE)) for document in DOCUMENTS
    ]


@requires_fork
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_priming_works_in_daemonic_process(no_fallback):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        lengths = pool.apply(Archiver().compute_code_lengths, (CORE, DOCUMENTS, True))
    assert lengths.tolist() == Archiver().compute_code_lengths(CORE, DOCUMENTS, False).tolist()


@requires_fork
def test_fork_server_exits_when_output_pipe_closes():
    with subprocess.Popen([sys.executable, "-P", fork_server.__file__], stdin=-1, stdout=-1) as process:
        process.stdin.write(marshal.dumps((("ppmd", 6, 16), CORE, DOCUMENTS * 1_000_000)))
        process.stdin.close()
        assert int(process.stdout.readline()) > 0
        process.stdout.close()  # simulates the caller's exit
        assert process.wait(timeout=60) == 1


def test_falls_back_to_unprimed_without_fork(monkeypatch):
    monkeypatch.delattr(os, "fork", raising=False)
    monkeypatch.delattr(subprocess, "run")
    assert (
        Archiver().compute_code_lengths(CORE, DOCUMENTS, True).tolist()
        == Archiver().compute_code_lengths(CORE, DOCUMENTS, False).tolist()
    )


def test_falls_back_to_unprimed_if_subprocess_cannot_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert (
        Archiver().compute_code_lengths(CORE, DOCUMENTS, True).tolist()
        == Archiver().compute_code_lengths(CORE, DOCUMENTS, False).tolist()
    )


@pytest.mark.parametrize("name", ARCHIVER_TITLES)
def test_every_archiver_predicts_main_topic(name, train_set, holdout_set):
    cores = build_cores(train_set.index, train_set.labels, train_set.main_topics, size=10)
    lengths = ArchiverCoder(train_set.index, Archiver(name)).compute_code_lengths(cores, holdout_set.index[1:5])
    assert (lengths.argmin(axis=1) == holdout_set.main_topics[1:5]).all()


def test_held_out_group_is_excluded_from_core(train_set):
    coder = ArchiverCoder(train_set.index, groups=np.arange(90) // 2)
    expected = [
        coder.compute_code_lengths([core], train_set.index[[row]])[0]
        for row, core in [(0, [6, 3]), (3, [0, 6, 1]), (9, [0, 6, 1, 3])]
    ]
    assert coder.compute_code_lengths([[0, 6, 1, 3]], [0, 3, 9]).tolist() == np.array(expected).tolist()


def test_lemma_lines_omit_stop_words_and_numbers_and_use_one_byte_per_letter():
    index = TokenIndex.from_documents([("The ports", "40,500 tonnes of 5G"), "Цены на нефть", "of the", "比赛"])
    english, russian, empty, chinese = encode_lemma_lines(index, range(4))
    assert (english, empty, len(chinese)) == (b"port tonne 5g\n", b"", 5)
    assert (len(russian), len(set(russian))) == (len("цена нефть\n"), len(set("цена нефть\n")))


def test_time_estimate_counts_every_core_and_document(train_set, monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr("time.perf_counter", lambda: next(clock))
    coder = ArchiverCoder(train_set.index)
    # Each compression takes 1 s: one per core, one per pair, and two more per document that is in a core.
    assert coder.estimate_seconds([range(9), range(9, 18)], 10) == pytest.approx(2 + 20 + 2 * 2)
    assert coder.estimate_seconds([range(9)], 0) == 0


@pytest.mark.parametrize("settings", [{"name": "rar"}, {"order": 1}, {"order": 65}, {"memory": 0}, {"memory": 9999}])
def test_rejects_invalid_settings(settings):
    with pytest.raises(ValueError):
        Archiver(**settings)
