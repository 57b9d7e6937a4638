"""Build the image with buildah, start it, and have it solve a job. Needs root, and no Docker.

    python docker/prove.py BASE_IMAGE

The container runs the image's own command, as its own user, in a network namespace of its own.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

BUILDAH = ["buildah", "--storage-driver", "vfs"]
IMAGE, KEY = "localhost/swot-proof", "proof-key"
SOLVE = f"""
import swot
fabric = dict(nodes=8, switches=2, bandwidth="400 Gbps", reconfiguration="200 us")
client = swot.Client("http://127.0.0.1:8000", "{KEY}")
job = client.submit(dict(fabric=fabric, collectives=[dict(kind="allreduce", size="32 MB")]))
schedule = client.wait(job.id)
client.verify(schedule)
assert client.export(job.id, "gantt.png").startswith(b"\\x89PNG")
import httpx
assert "Solve" in httpx.get("http://127.0.0.1:8000/").text
print(schedule.completion_time_us, "us; from the store:", job.from_store)
"""


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build(base: str) -> dict[str, Any]:
    """The image's configuration. Docker's format, as the OCI one has no health check."""
    root = Path(__file__).parent.parent
    options = ["--isolation", "chroot", "--pull-never", "--format", "docker"]
    names = ["--build-arg", f"BASE={base}", "-f", f"{root}/docker/Dockerfile", "-t", IMAGE]
    subprocess.run([*BUILDAH, "build", *options, *names, root], check=True)
    return json.loads(output(*BUILDAH, "inspect", "--type", "image", IMAGE))["Docker"]["config"]


def prove(config: dict[str, Any], container: str, volume: str) -> None:
    run = [*BUILDAH, "run", "--isolation", "chroot", "--volume", f"{volume}:/data"]
    start = [container, "--", *config["Entrypoint"], *config["Cmd"]]
    print("user:", output(*run, container, "--", "id", "-u"))
    print("installed:", output(*run, container, "--", "du", "-sh", "/opt/swot"))
    keyless = subprocess.run([*run, *start], capture_output=True, text=True, timeout=60)
    assert keyless.returncode and "SWOT_API_KEYS" in keyless.stderr, keyless
    print("without keys: refuses to start")
    for round_name in ("first start", "second start, same volume"):
        server = subprocess.Popen([*run, "--env", f"SWOT_API_KEYS={KEY}", *start], process_group=0)
        try:
            check = [*run, container, "--", *config["Healthcheck"]["Test"][1:]]
            while subprocess.run(check, capture_output=True).returncode:
                assert server.poll() is None, "the server stopped"
                time.sleep(1)
            print(f"{round_name}: healthy;", output(*run, container, "--", "python3", "-c", SOLVE))
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def main(base: str, config: str | None = None) -> None:
    if config is None:  # building needs the network, and running must not have it
        again = [sys.executable, __file__, base, json.dumps(build(base))]
        sys.exit(
            subprocess.run(
                ["unshare", "--net", "--pid", "--fork", "--mount-proc", *again]
            ).returncode
        )
    output("ip", "link", "set", "lo", "up")
    container = output(*BUILDAH, "from", "--pull-never", IMAGE)
    try:
        with tempfile.TemporaryDirectory() as volume:
            os.chown(volume, 10001, 10001)
            prove(json.loads(config), container, volume)
    finally:
        output(*BUILDAH, "rm", container)


if __name__ == "__main__":
    main(*sys.argv[1:])
