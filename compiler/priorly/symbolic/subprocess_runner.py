"""Runs SymPy in a subprocess, the only reliable way to stop it on a timeout.

The main process never imports SymPy. Only syntax trees and numbers are exchanged.
"""

import faulthandler
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

CPU_TIMEOUT = 10.0
"""In seconds of CPU time, so that the result does not depend on the machine's load."""
_WALL_TIMEOUT = 30.0
"""In seconds of wall-clock time."""

_SIMPLIFY_FIX = (
    "Write it more simply, as a product of powers and one `exp(…)`, with modest constants."
)


def run_with_timeout(module: str, task: str, *args: Any) -> Any:
    """Run the generator `task` of `module` in a subprocess; return its last value before timeout.

    A task yields a partial result before each optional step. Raises ValueError(cause, fix) if the
    task does, or if it yields nothing in time.
    """
    script = f"from {__name__} import _serve_request; _serve_request()"
    command = [sys.executable, "-P", "-c", script]
    # With a fixed hash seed, SymPy orders its terms in the same way each time.
    environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    request = pickle.dumps((CPU_TIMEOUT, module, task, args))
    process = subprocess.run(
        command, input=request, capture_output=True, env=environment, check=False
    )
    stream = io.BytesIO(process.stdout)
    cause = f"the algebra on this density did not finish in {CPU_TIMEOUT:g} seconds"
    result: Any = ValueError(cause, _SIMPLIFY_FIX)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            result = pickle.load(stream)
    if isinstance(result, Exception):
        raise result
    return result


def _serve_request() -> None:
    seconds, module, task, args = pickle.load(sys.stdin.buffer)
    # The timer thread is blocked while one long operation holds the GIL; this one is not.
    faulthandler.dump_traceback_later(_WALL_TIMEOUT, exit=True)
    has_result = False
    try:
        generator = getattr(import_module(f"{__package__}.{module}"), task)
        threading.Thread(target=_exit_at_deadline, args=[time.process_time() + seconds]).start()
        for result in generator(*args):
            _send_result(result)
            has_result = True
    except Exception as error:
        if not has_result:
            is_user_error = type(error) is ValueError and len(error.args) == 2
            _send_result(error if is_user_error else _wrap_exception(error))
    os._exit(0)  # Skip interpreter shutdown, which takes longer than most tasks.


def _exit_at_deadline(deadline: float) -> None:
    while time.process_time() < deadline:
        time.sleep(0.1)
    os._exit(0)


def _wrap_exception(error: Exception) -> ValueError:
    cause = f"the algebra on this density failed ({type(error).__name__}: {str(error)[:100]})"
    return ValueError(cause, _SIMPLIFY_FIX)


def _send_result(result: Any) -> None:
    sys.stdout.buffer.write(pickle.dumps(result))
    sys.stdout.buffer.flush()
