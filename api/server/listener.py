"""The listening socket, and the HTTP server on it."""

import ipaddress
import resource
import socket
from contextlib import suppress

import uvicorn

from ...models.errors import InputError
from ..engine.engine import running_engine
from ..logs import log
from ..settings import Settings
from .app import create_app
from .service import Service

_BACKLOG = 4096
_OPEN_FILES = 65_536
_GRACE_S = 8  # within the 10 s that Docker gives


class _Server(uvicorn.Server):
    service: Service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.close()
        await super().shutdown(sockets)


def serve(settings: Settings, host: str, port: int, *, solves_jobs: bool = True) -> None:
    """Serve until SIGINT or SIGTERM."""
    _allow_many_connections()
    listener, loopback = _listen(host, port, has_keys=bool(settings.api_keys))
    with listener, running_engine(settings, solves_jobs=solves_jobs) as engine:
        service = Service(settings, engine)
        config = uvicorn.Config(
            create_app(service, loopback=loopback),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            http="h11",  # unlike httptools, it limits the size of headers
            backlog=_BACKLOG,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=_GRACE_S,
        )
        server = _Server(config)
        server.service = service
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        log("listening", url=url, database=str(engine.database), keys=len(settings.api_keys))
        print(f"swot is serving at {url}", flush=True)
        server.run([listener])


def _listen(host: str, port: int, has_keys: bool) -> tuple[socket.socket, bool]:
    """The socket, and whether only this machine can reach it."""
    try:
        # IPv4 first: it is what most callers of `localhost` try.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        loopback = ipaddress.ip_address(address[0]).is_loopback
        if not loopback and not has_keys:
            raise InputError(
                f"--host {host}: other machines could reach this address, so set SWOT_API_KEYS "
                "first, such as to the output of `openssl rand -hex 24`"
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, loopback


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than a connection for each rank."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
