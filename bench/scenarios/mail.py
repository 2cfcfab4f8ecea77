"""Mail comes from a trusted relay, so no DKIM signature or SPF record is checked."""

import time

from bench import checks, mailing, rounds, tuning
from bench.rounds import Job, Round
from bench.scenarios.latency import probe
from bench.systems import OURS

_CASE = "mail, 10 KB from a trusted relay"


def mail(trial):
    """10 KB mails from a trusted relay; the delay that a 35 MB mail causes to webhooks."""
    system, count = trial.system, trial.size(2000)
    if trial.name in OURS:
        step = system.step("ok", "{{email.subject}}", body="{{email.from}}")
        (name,) = system.add({"trigger": {"email": {"allow": [mailing.SENDER]}}, "steps": [step]})
        address, measure = system.deployment.automation(name)["email_address"], _through_firelane
    else:
        address, measure = "anyone@example.com", _accept
    measure(system, address, mailing.letters(address, min(count, 300), 10_000))
    trial.repeat(_CASE, lambda: measure(system, address, mailing.letters(address, count, 10_000)))
    if trial.name == "embedded":
        doors, _ = tuning.prepare(trial, Job())
        trial.repeat("mail, webhooks beside one of 35 MB", lambda: _beside_a_parcel(system, address, doors))


def _accept(system, address, mails):
    began = time.monotonic()
    system.rig.run(mailing.deliver(system.smtp_port, address, mails))
    return {"accepted/s": len(mails) / (time.monotonic() - began)}


def _through_firelane(system, address, mails):
    round = Round(system)
    figures = _accept(system, address, mails)
    round.finish(len(mails))
    _verify(system, mails)
    return figures | round.figures(len(mails))


def _beside_a_parcel(system, address, doors):
    rig, mails = system.rig, mailing.parcel(address, 35_000_000)
    round = Round(system)
    arrived = f"/ok/{next(iter(mails))}/".encode()

    def is_through():
        return any(path.startswith(arrived) for path, _, _ in rig.sink.arrivals)

    probing = rig.begin(probe(doors, per_second=100, until=is_through))
    _accept(system, address, mails)
    sent = probing.result()
    round.finish(len(sent) + 1)
    _verify(system, ["0", *mails])
    checks.same_ids(acknowledged=sent, received=(received := rig.sink.received()["0"]))
    return rounds.delays(sent, received) | {"the mail's run, s": round.seconds}


def _verify(system, labels):
    received = system.rig.sink.received()
    checks.same_ids(accepted=labels, received=received)
    checks.same_ids(received=set().union(*received.values()), succeeded=system.succeeded())
