"""Argument parsing, logging, output escaping and exit statuses for all commands."""

import argparse
import contextlib
import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from latent_chat.errors import InputError
from latent_chat.files.terminal import EscapingStream, escape_controls

# At Python's default threshold, importing TensorFlow and tracing graphs spend seconds in the garbage collector.
GC_THRESHOLD = 100_000
USAGE_ERROR_STATUS = 2
INTERRUPT_STATUS = 130


class Parser(argparse.ArgumentParser):
    """Parses the arguments of the command `name`, runs it, and reports a usage error without a traceback."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(prog=f"latent-chat {name}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self._exit_with_message(USAGE_ERROR_STATUS, f"{self.prog}: error: {message}")

    def run(self, action: Callable[[argparse.Namespace], None], argv: Sequence[str] | None) -> None:
        """Calls `action` with the parsed `argv`, escaping control characters in all that it prints or logs.

        An `InputError` or `OSError` prints its message and exits with status 2.
        """
        arguments = self.parse_intermixed_args(argv)
        if isinstance(sys.stdout, io.TextIOWrapper):  # A reply may be in any script, whatever the locale.
            sys.stdout.reconfigure(encoding="utf-8")
        gc.set_threshold(GC_THRESHOLD)
        os.environ["KERAS_BACKEND"] = "tensorflow"
        _configure_logging()
        try:
            with contextlib.redirect_stdout(EscapingStream(sys.stdout)):
                action(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # The consumer, such as `head`, closed the pipe. The flush at exit must not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as error:
            self.error(str(error))
        except KeyboardInterrupt as interrupt:
            self._exit_with_message(INTERRUPT_STATUS, str(interrupt))

    def _exit_with_message(self, status: int, message: str) -> NoReturn:
        self.exit(status, escape_controls(message, multiline=True) + "\n")


def _configure_logging() -> None:
    """Sends the package's log messages of level INFO and above to standard error.

    Libraries log only errors, unless `TF_CPP_MIN_LOG_LEVEL` is set to a lower level than 3.
    """
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3":
        logging.getLogger().setLevel(logging.ERROR)  # The loggers of TensorFlow and absl inherit this level.
    logger = logging.getLogger("latent_chat")
    logger.handlers = [logging.StreamHandler(EscapingStream(sys.stderr))]
    logger.propagate = False
    logger.setLevel(logging.INFO)
