"""Redis, PostgreSQL and SeaweedFS on loopback, for trying the workers on one machine."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

HOST = "127.0.0.1"
BUCKET = "autocaption"
AWS = {  # They open this S3 server, and nothing else.
    "AWS_ACCESS_KEY_ID": "trial",
    "AWS_SECRET_ACCESS_KEY": "trial-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running(
    command: list[Any],
    log: Path,
    ready: Callable[[], bool] = lambda: True,
    stop: int = signal.SIGTERM,
    **options: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    """A process and its children, from when it is ready."""
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is not on the PATH; docs/workers.md says where to get it")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 180
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start; see {log}")
            time.sleep(0.2)
        yield process
    finally:
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def redis(folder: Path) -> Iterator[str]:
    [port] = free_ports(1)
    command = ["redis-server", "--bind", HOST, "--port", port, "--dir", folder]
    with running(command, folder / "redis.log", lambda: listening(port)):
        yield f"redis://{HOST}:{port}/0"


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    [port], data = free_ports(1), folder / "postgres"
    # PostgreSQL refuses to run as root.
    user: dict[str, Any] = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    if not data.exists():
        data.mkdir(parents=True)
        if user:
            shutil.chown(data, "nobody")
        create = ["initdb", "--auth=trust", "--username=dagster", "--encoding=UTF8", data]
        with running(create, folder / "postgres.log", **user) as process:
            process.wait()

    def ready() -> bool:
        return subprocess.run(["pg_isready", "-q", "-h", HOST, "-p", str(port)]).returncode == 0

    command = ["postgres", "-D", data, "-h", HOST, "-p", port, "-k", ""]
    with running(command, folder / "postgres.log", ready, signal.SIGINT, **user):
        yield f"postgresql://dagster@{HOST}:{port}/postgres"


@contextmanager
def seaweed(folder: Path, port: int) -> Iterator[Any]:
    """Yields a client of its S3 server, which has one bucket."""
    key, secret = AWS["AWS_ACCESS_KEY_ID"], AWS["AWS_SECRET_ACCESS_KEY"]
    data, keys = folder / "s3", folder / "s3.json"
    data.mkdir(parents=True, exist_ok=True)
    who = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}]}
    keys.write_text(
        json.dumps({"identities": [who | {"actions": ["Admin", "Read", "Write", "List"]}]})
    )
    names = [
        f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip([*names, "s3.port.grpc"], free_ports(7), strict=True))
    command = [
        *("weed", "server", "-s3", f"-ip={HOST}", f"-ip.bind={HOST}", f"-dir={data}"),
        *(
            f"-s3.port={port}",
            f"-s3.config={keys}",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
        ),
        *("-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.preStopSeconds=0"),
        *(f"-{name}={number}" for name, number in ports.items()),
    ]
    client = boto3.client(
        "s3",
        endpoint_url=f"http://{HOST}:{port}",
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        region_name=AWS["AWS_DEFAULT_REGION"],
        config=Config(retries={"max_attempts": 0}),
    )

    def ready() -> bool:
        with suppress(BotoCoreError, ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            return bool(client.put_object(Bucket=BUCKET, Key=".ready", Body=b"."))
        return False

    with running(command, folder / "s3.log", ready, cwd=data):
        yield client
