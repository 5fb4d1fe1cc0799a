"""Shows how a corpus is read: sample conversations after cleaning and redaction, and what is removed and why."""

import argparse
from collections import deque
from collections.abc import Sequence

from latent_chat.command import Parser
from latent_chat.config import Settings, TextSettings
from latent_chat.corpus import Corpus, add_read_arguments, parse_read_options
from latent_chat.corpus.conversation import Turn
from latent_chat.errors import InputError
from latent_chat.files.terminal import format_json_row

MAX_SHOWN_TURNS = 100
_ROLE_LABELS = {"user": "customer", "assistant": "agent"}


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("preview", __doc__)
    parser.add_argument("data", nargs="*", metavar="PATH", help="files or directories (default: the default corpus)")
    parser.add_argument("--valid", metavar="PATH", help="validation data, as for train")
    parser.add_argument("--pairs", action="store_true", help="print each pair as read, unredacted, as a JSON row")
    add_read_arguments(parser)
    parser.run(_run_command, argv)


def _run_command(arguments: argparse.Namespace) -> None:
    options = parse_read_options(arguments)
    corpus = Corpus(arguments.data or None, options)
    valid = None if arguments.valid is None else Corpus(arguments.valid, options, borrowed=True)
    if not arguments.pairs:
        _print_preview(corpus, valid)
        return
    for source in filter(None, [corpus, valid]):
        for conversation in source:
            for pair in conversation.pairs:
                print(format_json_row(pair))


def _print_preview(corpus: Corpus, valid: Corpus | None) -> None:
    from latent_chat.text.prepared import prepare

    # These are the settings of `train` without options, which then finds the corpus in the cache.
    settings = TextSettings(**Settings().model_dump(include=set(TextSettings.model_fields)))
    prepared = prepare(corpus, valid, settings, check=False)
    for source in filter(None, [corpus, valid]):
        if not source.describe():  # `prepare` loaded a cache entry, and did not read the source.
            deque(source, maxlen=0)
        print(*source.describe(), sep="\n")
    print("\nSample conversations after cleaning and redaction (* marks a reply that is learned):")
    for turns in prepared.samples:
        print("", *_format_conversation(turns), sep="\n")
    print(
        "",
        *_format_cleaning_report(corpus),
        *prepared.report.format_lines(),
        sep="\n",
    )
    try:
        prepared.check_trainable()
    except InputError as error:
        print(f"\n`train` would stop: {error}")


def _format_conversation(turns: list[Turn]) -> list[str]:
    lines = []
    for index, turn in enumerate(turns[:MAX_SHOWN_TURNS]):
        label = _ROLE_LABELS[turn.role] if turn.role else "AB"[index % 2]
        prefix = f"{'*' if turn.is_reply else ' '} {label}: "
        lines.append(prefix + f"\n{' ' * len(prefix)}".join(turn.text.splitlines()))
    if len(turns) > MAX_SHOWN_TURNS:
        lines.append(f"  ({len(turns) - MAX_SHOWN_TURNS:,} more turns)")
    return lines


def _format_cleaning_report(corpus: Corpus) -> list[str]:
    report = corpus.report
    removed_fraction = max(report.raw_reply_word_count - report.reply_word_count, 0) / (
        report.raw_reply_word_count or 1
    )
    return [
        f"Cleaning: {removed_fraction:.1%} of the words in replies were markup, handles, signatures or quotations",
        *(f"  {reason}: {count:,}" for reason, count in (report.removed + report.cleaned).most_common()),
    ]


if __name__ == "__main__":
    main()
