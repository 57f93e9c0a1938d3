"""Starts the services, the Dagster UI and three workers on this machine, until Ctrl-C."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import services
from autocaption_dagster.home import Home
from autocaption_dagster.samples import __path__ as samples

PROGRAM = Path(sys.executable).with_name("autocaption")
QUEUES = ("inference", "inference", "training")


@contextmanager
def deployment(
    home: Home, videos: Path, port: int, s3_port: int, settings: dict[str, Any]
) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Yields the workers. The videos are copied to S3, and `settings` go into a new home."""
    folder = home.path / "services"
    with ExitStack() as stack:
        s3 = stack.enter_context(services.seaweed(folder, s3_port))
        os.environ.update(
            services.AWS,
            AUTOCAPTION_HOME=str(home.path),
            AUTOCAPTION_REDIS_URL=stack.enter_context(services.redis(folder)),
            AUTOCAPTION_POSTGRES_URL=stack.enter_context(services.postgres(folder)),
        )
        for file in filter(Path.is_file, videos.rglob("*")):
            s3.upload_file(str(file), services.BUCKET, f"videos/{file.relative_to(videos)}")
        if not home.settings_file.exists():
            places = {name: f"s3://{services.BUCKET}/{name}" for name in ("videos", "store")}
            home.write_settings(settings | places | {"s3": {"endpoint_url": s3.meta.endpoint_url}})
        home.dagster.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("dagster.yaml"), home.dagster)

        ui = [PROGRAM, "ui", "--port", port]
        stack.enter_context(
            services.running(ui, folder / "ui.log", lambda: services.listening(port))
        )
        yield [
            stack.enter_context(
                services.running(
                    [PROGRAM, "worker", "--queue", queue], folder / f"worker-{number}.log"
                )
            )
            for number, queue in enumerate(QUEUES, 1)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="?", type=Path, default=Path(samples[0]))
    parser.add_argument("--home", default="autocaption-workers")
    parser.add_argument("--port", type=int, default=3000)
    parser.add_argument("--s3-port", type=int, default=8333)
    options = parser.parse_args()
    home = Home.at(options.home)
    if home.path.exists() and not (home.path / "services").exists():
        sys.exit(f"{home.path} exists, and this script did not make it; choose another --home")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        deployment(home, options.videos, options.port, options.s3_port, {"batch_size": 2}),
    ):
        print(
            f"Dagster is at http://{services.HOST}:{options.port}; logs are in {home.path}/services"
        )
        print(
            "Materialize video_index, then backfill search_batch. Ctrl-C stops it all.", flush=True
        )
        signal.pause()


if __name__ == "__main__":
    main()
