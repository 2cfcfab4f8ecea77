"""Running several trials so that their rounds alternate.

A shared machine's speed swings by a third within seconds. Measured one after another, two systems would each
get a different machine.
"""

import threading
from collections import deque


def alternate(trials):
    """Each is called with a function that passes the turn on. Only the one whose turn it is runs."""
    order, changed = deque(range(len(trials))), threading.Condition()

    def run(number):
        def wait():
            changed.notify_all()
            changed.wait_for(lambda: order[0] == number)

        def give_way():
            order.rotate(-1)
            wait()

        with changed:
            wait()
            try:
                trials[number](give_way)
            finally:
                order.popleft()
                changed.notify_all()
        # A server dies with the thread that started it, and later trials may need it.
        threading.Event().wait()

    for number in range(len(trials)):
        threading.Thread(target=run, args=[number], daemon=True).start()
    with changed:
        changed.wait_for(lambda: not order)
