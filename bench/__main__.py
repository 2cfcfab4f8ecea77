import os
import signal
import sys
from pathlib import Path

import click

from bench.results import Results
from bench.scenarios import SCENARIOS
from bench.systems import SYSTEMS
from bench.trials import Options, run_all


def _systems(context, parameter, text):
    names = text.split(",") if text else list(SYSTEMS)
    if unknown := set(names) - set(SYSTEMS):
        raise click.BadParameter(f"{', '.join(sorted(unknown))}: choose from {', '.join(SYSTEMS)}")
    return [name for name in SYSTEMS if name in names]


_LIST = "\n".join(f"{name:<11} {one.measure.__doc__.splitlines()[0]}" for name, one in SCENARIOS.items())
_COUNT = click.IntRange(1)


@click.command(epilog=f"\b\n{_LIST}\nall         Every one of them.")
@click.argument("scenarios", nargs=-1, type=click.Choice([*SCENARIOS, "all"]), metavar="[SCENARIO]...")
@click.option("--rounds", type=_COUNT, default=3, show_default=True, help="Rounds after the warm-up.")
@click.option("--only", callback=_systems, metavar="SYSTEM,...", help=f"Of {', '.join(SYSTEMS)}.")
@click.option("--runs", type=_COUNT, help="Runs in a round, in place of each scenario's own size.")
@click.option("--json", "file", type=click.Path(dir_okay=False, path_type=Path), help="Write every figure.")
@click.option(
    "--profile",
    type=click.Path(file_okay=False, path_type=Path),
    help="Record Firelane's processes with py-spy, in an extra round that is not counted.",
)
def main(scenarios, rounds, only, runs, file, profile):
    """Measure Firelane and its peers in turn. The default scenario is main."""
    # A container's CPU and memory cannot be read like a process's.
    os.environ["FIRELANE_TEST_NO_DOCKER"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names = SCENARIOS if "all" in scenarios else scenarios or ["main"]
    # In this order a scenario leaves nothing behind that would spoil the next.
    chosen = {name: scenario for name, scenario in SCENARIOS.items() if name in names}
    results = Results()
    try:
        run_all(chosen, only, Options(rounds, runs, profile), results)
    finally:
        click.echo(results.text())
        if file:
            file.write_text(results.json())
    sys.exit(1 if results.failures else 0)


main(prog_name="python -m bench")
