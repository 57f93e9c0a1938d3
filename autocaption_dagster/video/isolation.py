"""Decoding in a process of its own, so that a file can neither hang a run nor crash it."""

import atexit
import fcntl
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.video.frames import Frames, Reader

TIMEOUT_S = 120.0
_idle: list[subprocess.Popen[bytes]] = []
os.register_at_fork(after_in_child=_idle.clear)


def sample_apart(
    path: Path, count: int, pixels: int | None, reader: Reader, longest_s: float | None
) -> Frames:
    """`sample_frames`, by a decoder process that is then kept for the next video."""
    request = pickle.dumps((TIMEOUT_S, path, count, pixels, reader, longest_s))
    for last_try in (False, True):  # An idle process may have died through no fault of this file.
        decoder = _start() if last_try else _take()
        assert decoder.stdin and decoder.stdout
        try:
            decoder.stdin.write(request)
            decoder.stdin.flush()
            result = pickle.load(decoder.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            if (status := _stop(decoder)) == -signal.SIGALRM:
                raise BadVideo(f"decoding took more than {TIMEOUT_S:g} s") from None
            continue
        except BaseException:
            _stop(decoder)
            raise
        _idle.append(decoder)
        if isinstance(result, Frames):
            return result
        raise result
    if status > 0:  # No signal, so it is the installation that is broken, and not the file.
        raise UserError(f"the decoder process cannot start (exit status {status})")
    raise BadVideo(f"the decoder crashed on it ({signal.strsignal(-status)})")


def _take() -> subprocess.Popen[bytes]:
    try:
        return _idle.pop()
    except IndexError:
        return _start()


def _start() -> subprocess.Popen[bytes]:
    # Not multiprocessing: Celery's workers allow no such child, and it reruns a user's script.
    decoder = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,  # Ctrl-C must not look like a crash.
    )
    assert decoder.stdout
    # Frames pass faster through a wide pipe. Only Linux has them, and it rations them by user.
    with suppress(AttributeError, PermissionError):
        fcntl.fcntl(decoder.stdout, fcntl.F_SETPIPE_SZ, 2**20)
    return decoder


def _stop(decoder: subprocess.Popen[bytes]) -> int:
    with suppress(BrokenPipeError), decoder:
        decoder.kill()
    return decoder.wait()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _serve() -> None:
    from autocaption_dagster.video.decode import sample_frames

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A codec may print.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # Which ends the process, even inside FFmpeg.
    with suppress(EOFError, BrokenPipeError):
        while True:
            timeout_s, *arguments = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_REAL, timeout_s)
            result: Frames | Exception
            try:
                result = sample_frames(*arguments)
            except (BadVideo, UserError, OSError) as error:
                result = error
            except Exception as error:
                result = BadVideo(f"the decoder failed on it: {error!r}")
            signal.setitimer(signal.ITIMER_REAL, 0)
            pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


if __name__ == "__main__":
    _serve()
