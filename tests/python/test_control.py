"""Tests of cancellation, timeouts, the GIL, threads, interpreter exit and fork."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sparsewire
from matrices import LONG_PRODUCT, assert_csr_equal, make_random_csr, multiply_reference
from servers import TIMEOUT_SECONDS, wait_until

PRELUDE = """
import os, signal, sys, threading, numpy, sparsewire
signal.signal(signal.SIGINT, signal.default_int_handler)
engine = sparsewire.Client(sys.argv[1]) if sys.argv[1:] else sparsewire
column = numpy.ones((1_000_000, 1))
def run_long_product(progress):
    engine.spgemm(column, column.T, top_k=1, threads=1, progress=progress)
"""


class CancelledByTest(Exception):
    pass


def make_command(engine, script):
    address = [] if engine is sparsewire else [engine.address]
    return [sys.executable, "-c", PRELUDE + script, *address]


def run_script(engine, script):
    return subprocess.run(
        make_command(engine, script), capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )


def test_ctrl_c_interrupts(engine):
    # A built-in function runs no bytecode, so only the native module can handle the signal.
    script = "import functools; run_long_product(functools.partial(print, flush=True))"
    with subprocess.Popen(
        make_command(engine, script), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT_SECONDS)[1].endswith("KeyboardInterrupt\n")


def test_ctrl_c_cancels_the_call_on_the_server(server):
    script = "try: run_long_product(None)\nexcept KeyboardInterrupt: sys.stdin.read()"
    client = sparsewire.Client(server.address)
    with subprocess.Popen(make_command(client, script), stdin=subprocess.PIPE) as process:
        wait_until(lambda: server.get_metric("memory_reserved_bytes"), "the call to start")
        process.send_signal(signal.SIGINT)
        wait_until(lambda: server.get_metric("calls_total", status="CANCELLED"), "the call to end")
        assert process.poll() is None
    wait_until(lambda: server.get_metric("memory_reserved_bytes") == 0, "its memory to be released")


def test_a_timeout_is_a_timeout_error(engine):
    with pytest.raises(TimeoutError, match="timeout"):
        engine.spgemm(**LONG_PRODUCT, timeout=0.1)


def test_progress_ends_at_one_and_its_exception_cancels(engine):
    fractions = []
    engine.spgemm(np.eye(2), np.eye(2), progress=fractions.append)
    assert fractions[-1] == 1

    def cancel(fraction):
        raise CancelledByTest

    with pytest.raises(CancelledByTest):
        engine.spgemm(**LONG_PRODUCT, progress=cancel)


def test_the_gil_is_released(engine):
    """With a very long switch interval, another thread runs only if the call releases the GIL."""
    started, wakeups = threading.Event(), []
    thread = threading.Thread(target=lambda: wakeups.append(started.wait()))
    thread.start()

    def on_progress(fraction):
        if wakeups:
            raise CancelledByTest
        started.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(10 * TIMEOUT_SECONDS)
    try:
        with pytest.raises(CancelledByTest):
            engine.spgemm(**LONG_PRODUCT, progress=on_progress, timeout=TIMEOUT_SECONDS)
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_an_engine_and_a_plan(engine):
    a = make_random_csr(300, 300, 12)
    plan, expected = engine.analyze(a, a), multiply_reference(a, a)
    with ThreadPoolExecutor(4) as pool:
        for c in pool.map(lambda i: plan.multiply() if i % 2 else engine.spgemm(a, a), range(24)):
            assert_csr_equal(c, expected)


def test_python_can_exit_while_a_daemon_thread_multiplies(engine):
    script = """
started = threading.Event()
threading.Thread(target=run_long_product, args=[lambda _: started.set()], daemon=True).start()
started.wait()
class SlowFinalizer:
    def __del__(self, sleep=__import__("time").sleep): sleep(0.2)
sys.modules["slow"] = SlowFinalizer()
"""
    process = run_script(engine, script)
    assert (process.returncode, process.stderr) == (0, "")


def test_importing_and_calling_leave_signals_locale_and_random_state_unchanged(client):
    script = """
import ctypes, locale, pickle, random, re, sys, numpy, scipy.sparse
libc = ctypes.CDLL(None)
locale.setlocale(locale.LC_ALL, "C.UTF-8")
def get_signal_handler(number):
    action = (ctypes.c_uint64 * 19)()  # A struct sigaction, whose first member is the handler.
    libc.sigaction(number, None, action)
    return action[0], action[17] & 0xFFFFFFFF  # The handler and sa_flags.
def get_state():
    blocked = re.search("SigBlk.*", open("/proc/thread-self/status").read())[0]
    handlers = [get_signal_handler(number) for number in range(1, 32)]
    generators = pickle.dumps((random.getstate(), numpy.random.get_state()))
    return blocked, handlers, locale.setlocale(locale.LC_ALL), generators
libc.srand(7)
expected = get_state(), libc.rand()
libc.srand(7)
import sparsewire
a = scipy.sparse.random_array((5000, 5000), density=0.0005, rng=0)
for engine in (sparsewire, sparsewire.Client(sys.argv[1])):
    engine.analyze(a, a).multiply()
    engine.spgemm(a, a, baseline="full")
    for reorder in ("random", "bfs", "metis"):
        engine.spmm(a, numpy.ones(5000), reorder=reorder)
assert (get_state(), libc.rand()) == expected
"""
    command = [sys.executable, "-c", script, client.address]
    subprocess.run(command, check=True, timeout=TIMEOUT_SECONDS)


def test_omp_num_threads_limits_the_default_thread_count(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    script = """
a = numpy.ones((300, 300))
print(sparsewire.spgemm(a, a, return_report=True)[1].threads)
"""
    assert run_script(sparsewire, script).stdout == "1\n"


def test_a_forked_process_multiplies_locally():
    script = """
a = numpy.ones((200, 200))
engine.spgemm(a, a)
if os.fork() == 0: print(engine.spgemm(a, a, sum=True), flush=True); os._exit(0)
os.wait()
"""
    assert run_script(sparsewire, script).stdout == "8000000.0\n"


def test_a_forked_process_cannot_use_or_release_remote_objects(client):
    script = """
stored = engine.store(numpy.eye(2), semiring="plus-times")
if os.fork() == 0:
    for operation in (engine.info, stored.fetch, lambda: sparsewire.Client(sys.argv[1])):
        try: operation()
        except RuntimeError as error: print("spawn" in str(error), flush=True)
    engine.close()
    del stored, operation
    os._exit(0)
os.wait()
print(stored.fetch().nnz)
"""
    assert run_script(client, script).stdout.split() == ["True", "True", "True", "2"]
