"""Defers SIGINT and SIGTERM until training can write a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Iterator

DEFERRED_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def defer_interrupts() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second SIGINT raises `KeyboardInterrupt` immediately."""
    stop_requested = threading.Event()

    def handle_signal(signal_number: int, _: object) -> None:
        if stop_requested.is_set() and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        stop_requested.set()

    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {number: signal.signal(number, handle_signal) for number in DEFERRED_SIGNALS if is_main_thread}
    try:
        yield stop_requested
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
