"""Makes blocking calls awaitable, and forwards asyncio's cancellation to them."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from . import _native

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


async def run_async(
    function: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Returns function(*args, **kwargs), which runs in a new thread.

    `function` is any function or method of this package, or one that calls them. If the task is
    cancelled, the active or next such call raises CancelledError, and a server stops its work.
    As in a task, it is raised once, so cleanup code can make further calls. The task waits for
    `function` to end, unless it is cancelled again.
    """
    is_cancellation_pending = False

    def raise_if_cancelled() -> None:
        nonlocal is_cancellation_pending
        if is_cancellation_pending:
            is_cancellation_pending = False
            raise asyncio.CancelledError

    context = contextvars.copy_context()
    context.run(_native.cancellation_check.set, raise_if_cancelled)
    # In a shared pool, long calls would delay all others, including the close() that cancels them.
    executor = ThreadPoolExecutor(1, "sparsewire")
    future = asyncio.get_running_loop().run_in_executor(
        executor, context.run, partial(function, *args, **kwargs)
    )
    executor.shutdown(wait=False)
    try:
        await asyncio.wait([future])  # Unlike `await future`, this does not cancel the future.
        return future.result()
    except asyncio.CancelledError:
        is_cancellation_pending = True
        await asyncio.wait([future])  # Until then, the call may read the caller's arrays.
        raise
    finally:
        future.cancel()  # Otherwise asyncio logs an exception that was never retrieved.
        del future  # A reference cycle through a traceback would keep stored objects alive.
