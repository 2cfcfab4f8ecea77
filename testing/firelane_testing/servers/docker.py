"""Running a server in Docker, through testcontainers, which removes it however this process dies."""

import shlex
from typing import Any


class Container:
    """Listens on the same port inside and out, so that the address a server advertises works in both."""

    def __init__(
        self, image: str, port: int, command: list[str] | None = None, env: dict[str, str] | None = None
    ) -> None:
        from testcontainers.core.container import DockerContainer

        self._container = DockerContainer(image, command=shlex.join(command) if command else None, env=env)
        # `with_bind_ports` takes no address, and would publish on every interface.
        self._container.ports[f"{port}/tcp"] = ("127.0.0.1", port)  # type: ignore[assignment]
        self._docker: Any = None

    @property
    def pid(self) -> int:
        self._docker.reload()
        return int(self._docker.attrs["State"]["Pid"])

    def start(self) -> None:
        if self._docker is None:
            self._docker = self._container.start().get_wrapped_container()
        else:
            self._docker.start()

    def running(self) -> bool:
        return self._docker is not None and self.pid != 0

    def output(self) -> str:
        return str(self._docker.logs(), errors="replace")

    def execute(self, *command: str) -> tuple[int, str]:
        status, output = self._docker.exec_run(list(command))
        return status, output.decode()

    def stop(self) -> None:
        self._docker.stop(timeout=20)

    def kill(self) -> None:
        if self.running():
            self._docker.kill()
            self._docker.wait()

    def remove(self) -> None:
        self._container.stop()
