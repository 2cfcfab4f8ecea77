"""What all servers have in common."""

import time
from abc import ABC, abstractmethod
from typing import Protocol, Self


class Host(Protocol):
    """What a server runs in. It can be started again with its data."""

    @property
    def pid(self) -> int: ...
    def start(self) -> None: ...
    def running(self) -> bool: ...
    def output(self) -> str: ...
    def stop(self) -> None: ...
    def kill(self) -> None: ...
    def remove(self) -> None: ...


class Server(ABC):
    """`stop` and `kill` keep the port and the data for the next `start`; leaving the `with` removes them."""

    def __init__(self, *hosts: Host) -> None:
        self.hosts = hosts

    @property
    def pid(self) -> int:
        return self.hosts[0].pid

    @abstractmethod
    def answers(self) -> bool: ...

    def start(self) -> Self:
        """Start whatever is not running, and return once it serves."""
        for host in self.hosts:
            if not host.running():
                host.start()
        deadline = time.monotonic() + 120
        while not self.answers():
            for host in self.hosts:
                if not host.running() or time.monotonic() > deadline:
                    raise RuntimeError(f"{type(self).__name__} did not start:\n{host.output()[-3000:]}")
            time.sleep(0.05)
        return self

    def stop(self) -> None:
        for host in self.hosts:
            host.stop()

    def kill(self) -> None:
        for host in self.hosts:
            host.kill()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        for host in self.hosts:
            host.remove()
