"""Suggest replies in a conversation that you type, in the terminal or, with --web, in a browser."""

import argparse
import importlib.util
import io
import logging
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import latent_chat
from latent_chat.command import Parser
from latent_chat.errors import InputError
from latent_chat.options import add_reply_arguments, parse_reply_options
from latent_chat.reply_output import print_replies

if TYPE_CHECKING:
    from latent_chat.suggestion.replier import Replier, Reply

logger = logging.getLogger("latent_chat")

INSTRUCTIONS = """\
Type the customer's messages. Suggestion 1 counts as sent unless you choose another reply.
  /2             send suggestion 2 (or any other number)
  /send TEXT     send your own reply
  /reset         start a new conversation
  /keyword WORD  require WORD in every suggestion; /keyword alone clears it
  /quit          exit"""


class ChatSession:
    """A terminal conversation. `options` are keyword arguments of `Replier.reply`."""

    def __init__(self, replier: "Replier", options: dict[str, Any]) -> None:
        replier.check_keyword(options["keyword"])
        self._replier, self._options = replier, options
        self._messages: list[dict[str, str]] = []
        self._suggestions: Sequence[Reply] = ()
        self._sent_reply = ""  # joins `_messages` with the customer's next message, and can be replaced until then

    def handle_line(self, line: str) -> None:
        """Runs a command, or prints the suggestions for a message. An invalid command raises an `InputError`."""
        command, _, argument = line.partition(" ")
        if command == "/keyword":
            self._replier.check_keyword(argument)
            self._options["keyword"] = argument
        elif command == "/reset":
            self._messages, self._suggestions, self._sent_reply = [], (), ""
            logger.info("Started a new conversation.")
        elif command == "/send":
            self._send_reply(argument.strip())
        elif line.startswith("/") and line[1:].isdecimal():
            self._send_suggestion(line[1:])
        else:
            self._suggest_replies(line)

    def _suggest_replies(self, message: str) -> None:
        if self._sent_reply:
            self._messages.append({"role": "assistant", "content": self._sent_reply})
        self._messages.append({"role": "user", "content": message})
        self._suggestions = self._replier.reply(self._messages, **self._options)
        self._sent_reply = self._suggestions[0].text if self._suggestions else ""
        print_replies(None, self._suggestions, numbered=True)
        sys.stdout.flush()

    def _send_suggestion(self, number: str) -> None:
        texts_by_number = {str(number): reply.text for number, reply in enumerate(self._suggestions, 1)}
        if number not in texts_by_number:
            advice = f"choose from /1 to /{len(texts_by_number)}" if texts_by_number else "type a message first"
            raise InputError(f"there is no suggestion {number}; {advice}")
        self._send_reply(texts_by_number[number])

    def _send_reply(self, text: str) -> None:
        if not text:
            raise InputError("/send needs the text of the reply")
        self._sent_reply = text
        logger.info(f"Sent: {text}")


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("chat", __doc__)
    add_reply_arguments(parser)
    parser.add_argument("--web", action="store_true", help="serve a playground on localhost")
    parser.add_argument("--compare", metavar="MODEL", help="with --web: a second model, shown beside the first")
    parser.add_argument("--port", type=int, metavar="N", help="with --web (default: the first free port from 7860)")
    parser.run(_run_chat, argv)


def _run_chat(arguments: argparse.Namespace) -> None:
    options = parse_reply_options(arguments)
    if arguments.web:
        model_paths = [path for path in (arguments.model, arguments.compare) if path is not None]
        _serve_playground(model_paths, arguments.port, options)
    elif arguments.compare is not None or arguments.port is not None:
        raise InputError("--compare and --port need --web")
    else:
        _run_terminal(arguments.model, options)


def _serve_playground(model_paths: list[str], port: int | None, options: dict[str, Any]) -> None:
    if port is not None and not 0 < port < 2**16:
        raise InputError(f"--port is {port}: it must be from 1 to 65535")
    if importlib.util.find_spec("gradio") is None:
        raise InputError('--web needs Gradio: run pip install ".[web]" in your clone of latent-chat')
    from latent_chat.playground.panel import Panel

    panels = [Panel(path) for path in model_paths]  # reports a wrong path before the slow import of Gradio
    from latent_chat.playground.page import serve

    serve(panels, port, **options)


def _run_terminal(model_path: str, options: dict[str, Any]) -> None:
    session = ChatSession(latent_chat.load(model_path), options)
    logger.info(INSTRUCTIONS)
    for line in _read_lines():
        if line.partition(" ")[0] == "/quit":
            return
        try:
            session.handle_line(line)
        except InputError as error:
            logger.warning(error)


def _read_lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    prompt = "> " if sys.stdin.isatty() else ""
    if prompt:
        import readline  # noqa: F401 (gives `input` line editing and a history)
    while True:
        try:
            yield input(prompt).strip()
        except EOFError:
            return


if __name__ == "__main__":
    main()
