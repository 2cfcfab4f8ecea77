"""python -m tests.faults: play one round, print its result, and exit with 1 if a guarantee was broken."""

import argparse
import gc
import json
import logging
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from random import Random

from tests.faults import plan, report
from tests.faults.rounds import Round
from tests.faults.stage import Stage


def _arguments():
    parser = argparse.ArgumentParser("python -m tests.faults")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults, their order and their targets")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--fires", type=int, default=100_000, help="least webhooks and mails to acknowledge")
    parser.add_argument("--mode", choices=["kafka", "embedded"], default="kafka")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="faults whose name has one")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")
    arguments = parser.parse_args()
    known = plan.ON_KAFKA if arguments.mode == "kafka" else plan.EMBEDDED
    catalog = {name: one for name, one in known.items() if any(text in name for text in arguments.only)}
    if not catalog:
        parser.error(f"--only matches none of: {', '.join(known)}")
    return arguments, catalog


def main():
    arguments, catalog = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The proxies live here, so a pause of this process is a pause of the network.
    gc.freeze()
    gc.set_threshold(50_000, 10, 1000)
    sys.setswitchinterval(0.0005)
    # Our own clients complain of each outage.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    tell = partial(print, file=sys.stderr, flush=True)
    waves = plan.waves(catalog, arguments.faults, Random(arguments.seed))
    folder = Path(tempfile.mkdtemp(prefix="firelane-faults-"))
    tell(f"About {plan.seconds(catalog, waves) / 60:.0f} minutes. Logs, kept after a failure: {folder}")
    with Stage(folder, arguments.seed, brokers=3 if arguments.mode == "kafka" else 0) as stage:
        stage.open()
        playing = Round(stage, catalog, arguments.seed, tell)
        playing.play(waves, arguments.fires)
        observed = playing.observe()
    result = {"seed": arguments.seed, "mode": arguments.mode, **report.summary(observed)}
    print(report.markdown(result))
    if arguments.json:
        arguments.json.write_text(json.dumps(result, indent=2) + "\n")
    if any(result["violations"].values()):
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
