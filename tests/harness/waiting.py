import time


def eventually(probe, timeout=20, interval=0.03):
    """The first truthy result of `probe`. A failed assertion inside it counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)
        interval = min(interval * 1.2, 0.25)


def stays(probe, seconds=1.0):
    """For what must not happen, where there is no later event to wait for."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe()
        time.sleep(0.05)
