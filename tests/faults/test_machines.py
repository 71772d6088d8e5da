"""Workers on several machines, which share a database and a broker but no file system."""

from contextlib import ExitStack

from corpus.services.imports.staging import SEGMENT_CHARACTERS
from tests.faults.breakpoints import BEFORE_FINAL_TRANSACTION
from tests.faults.sites import COLLECTION_NAME, Site
from tests.faults.synthetic_collection import write_collection

DOCUMENT_COUNT = 1000
MACHINES = {"one", "two"}
IS_ANALYSIS_STEP = "handler = 'corpus.analyze_segment'"
# More steps than one machine's two processes can hold.
IS_IN_WIDE_PHASE = "(SELECT COUNT(*) FROM jobs_step WHERE job_id = step.job_id AND phase = step.phase) > 2"


def run_on_both_machines(site, sql_condition, *arguments):
    """Run a command, and return the names of the workers that ran its steps matching `sql_condition`.

    Those steps are paused until both machines have one: they are so short that one machine could claim them all.
    """
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    command, parent_pids = site.start_command(*arguments), set()
    steps_sql = f"SELECT worker FROM jobs_step step WHERE {sql_condition}"
    while len(parent_pids) < 2:
        paused = site.breakpoints.wait_for_hit(lambda paused: site.query(f"{steps_sql} AND id = {paused.step_id}"))
        parent_pids.add(paused.parent_pid)
    site.breakpoints.clear()
    assert command.wait(timeout=300) == 0
    return {worker.rpartition(".")[0] for worker in site.query_column(f"{steps_sql} AND job_id = {paused.job_id}")}


def test_distributed_import_and_training_match_single_machine_results(postgres, redis, tmp_path):
    path = write_collection(
        tmp_path / "documents.jsonl", DOCUMENT_COUNT, padding=4 * SEGMENT_CHARACTERS // DOCUMENT_COUNT
    )
    with ExitStack() as stack:
        single_site = Site(tmp_path / "single", stack)
        single_site.run_command("import", COLLECTION_NAME, path)
        single_site.run_command("train", COLLECTION_NAME)

        site = Site(tmp_path / "distributed", stack, postgres.get_url(postgres.create_database()), redis.get_url())
        site.run_script("make_tables")
        machines = {name: machine for machine in MACHINES for name in site.start_worker(2, machine).names}
        import_workers = run_on_both_machines(site, IS_ANALYSIS_STEP, "import", COLLECTION_NAME, path)
        assert set(map(machines.get, import_workers)) == MACHINES
        training_workers = run_on_both_machines(site, IS_IN_WIDE_PHASE, "train", COLLECTION_NAME)
        assert set(map(machines.get, training_workers)) == MACHINES
        all_workers = {worker.rpartition(".")[0] for worker in site.query_column("SELECT worker FROM jobs_step")}
        assert all_workers <= machines.keys()

        results = site.collect_results()
        assert len(results["suspects"]) > DOCUMENT_COUNT / 2
        assert all(row["formula"] for row in results["formulas"])
        assert results == single_site.collect_results()
