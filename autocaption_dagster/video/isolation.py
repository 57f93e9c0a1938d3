"""Decoding in a process of its own, so that a file can neither hang a run nor crash it."""

import atexit
import fcntl
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from math import ceil
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from autocaption_dagster.errors import BadVideo, UserError

TIMEOUT_S = 120.0
AT_ONCE = min(os.process_cpu_count() or 1, 4)
_BYTES_IN_TIME = 2e9  # A larger file gets more time, since all of it may have to be read.
SAMPLE_FRAMES = "decode:sample_frames"
_SOUND_VIDEO = Path(__file__).parents[1] / "samples" / "cockatoo_close_up.mp4"
_SOUND_VIDEO_TIMEOUT_S = 60.0
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
_idle: list[subprocess.Popen[bytes]] = []
os.register_at_fork(after_in_child=_idle.clear)


def apart(function: str, path: Path, *arguments: object, effort: float = 1) -> Any:
    """Calls `module:function` of this package in a decoder process, which is kept for the next.

    A function is given by name, so that the caller need not import FFmpeg. `effort` multiplies the
    time allowed. `BadVideo` is stored and outlasts any repair, so it takes a decoder that works.
    """
    timeout_s = TIMEOUT_S * ceil(max(effort, path.stat().st_size / _BYTES_IN_TIME, 1))
    try:
        return _ask(timeout_s, function, path.absolute(), *arguments)
    except BadVideo:
        try:
            _ask(_SOUND_VIDEO_TIMEOUT_S, SAMPLE_FRAMES, _SOUND_VIDEO, 1)
        except BadVideo as fault:
            raise _our_fault(path, f"a sound video fails too: {fault}") from None
        raise


def _our_fault(path: Path, cause: str) -> UserError:
    return UserError(
        f"the decoder failed, through no fault of {path.name}: {cause}; "
        "check the installation and the free memory, and run again"
    )


def _ask(timeout_s: float, function: str, path: Path, *arguments: object) -> Any:
    request = pickle.dumps((timeout_s, function, path, *arguments))
    for last_try in (False, True):  # An idle process may have died through no fault of this file.
        decoder = _start() if last_try else _take()
        assert decoder.stdin and decoder.stdout
        try:
            decoder.stdin.write(request)
            decoder.stdin.flush()
            result = pickle.load(decoder.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                decoder.wait(5)  # For its own exit status, which our kill would replace.
            if (status := _stop(decoder)) == -signal.SIGALRM:
                raise BadVideo(f"decoding took more than {timeout_s:g} s") from None
            continue
        except BaseException:
            _stop(decoder)
            raise
        if isinstance(result, UserError):
            _stop(decoder)  # A fresh one will see a mended installation.
        else:
            _idle.append(decoder)
        if isinstance(result, Exception):
            raise result
        return result
    if -status in _CRASHES:
        raise BadVideo(f"the decoder crashed on it ({signal.strsignal(-status)})")
    if status < 0:
        raise _our_fault(
            path, f"its process was stopped from outside ({signal.strsignal(-status)})"
        )
    raise _our_fault(path, f"its process ended with exit status {status}")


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
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A codec may print.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # Which ends the process, even inside FFmpeg.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Dagster leaves a background job ignoring it.
    with suppress(EOFError, BrokenPipeError):
        while True:
            timeout_s, function, path, *arguments = pickle.load(sys.stdin.buffer)
            try:
                call = resolve_name(f"{__package__}.{function}")
                signal.setitimer(signal.ITIMER_REAL, timeout_s)
                result = call(path, *arguments)
            except (BadVideo, UserError) as error:
                result = error
            except Exception as error:
                result = _our_fault(path, " ".join(f"{type(error).__name__}: {error}".split()))
            signal.setitimer(signal.ITIMER_REAL, 0)
            pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


if __name__ == "__main__":
    _serve()
