"""The benchmark gives a figure only for work that was done."""

import pytest

from bench import checks, rounds
from bench.results import PLAIN, Results
from bench.rig import Rig
from bench.rounds import Job
from bench.scenarios import rates
from bench.systems import Embedded
from bench.trials import Options, Trial


@pytest.fixture(scope="module")
def system():
    with Rig() as rig, Embedded(rig) as embedded:
        yield embedded


def test_the_main_scenario_reports_each_round(system):
    results = Results()
    rates.main(Trial("embedded", system, Options(rounds=2, runs=20), results))
    assert list(results.cases) == [PLAIN, "main, 3 steps"]
    assert results.cases["main, 3 steps"]["embedded"]["runs in a round"] == [20, 20]
    assert len(system.rig.sink.arrivals) == 60
    assert "runs/s" in results.text()


def test_a_run_that_reaches_the_sink_and_then_fails_gives_no_figure(system):
    job = Job(manner="flaky")
    system.rig.sink.broken = True
    with pytest.raises(checks.Mismatch, match="succeeded lacks 5,"):
        rounds.flood(system, job, system.offer(job), 5)


def test_equal_totals_of_different_ids_do_not_match():
    with pytest.raises(checks.Mismatch, match="sent lacks 1, such as c; stored lacks 1, such as b"):
        checks.same_ids(sent={"a", "b"}, stored={"a", "c"})
