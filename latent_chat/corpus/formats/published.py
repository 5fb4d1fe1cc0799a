"""Readers for the plain-text layouts of published corpora."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from operator import itemgetter

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.roles import SideResolver
from latent_chat.corpus.speakers import Message
from latent_chat.corpus.turns import Pair, convert_messages, convert_pairs, convert_texts
from latent_chat.errors import InputError

CORNELL_SEPARATOR = "+++$+++"
END_OF_TURN = "__eou__"
PERSONA_LINE = re.compile(r"(\d{1,9}) (?:(?:your|partner's) persona:.*|([^\t]*)\t([^\t]*).*)")


def read_dailydialog(source: CorpusFile) -> Iterator[Conversation]:
    """Reads one dialogue a line, with `END_OF_TURN` after each turn."""
    for number, line in _read_filled_lines(source):
        if END_OF_TURN in line:
            texts = line.rstrip().removesuffix(END_OF_TURN).split(END_OF_TURN)
            yield from convert_texts(texts, source.split, source)
        else:
            source.skip_malformed_row(number, f"expected turns that end in {END_OF_TURN}", is_counted=True)


def read_conv(source: CorpusFile) -> Iterator[Conversation]:
    """Reads lines of "E", which starts a dialogue, and of "M " and a turn."""

    def read_turns() -> Iterator[tuple[int, str]]:
        dialogue_index = 0
        for number, line in _read_filled_lines(source):
            if line[:2].rstrip() == "M":
                yield dialogue_index, line[2:]
                continue
            dialogue_index += 1  # A malformed line may have been a turn, so its neighbours are not paired.
            if line.strip() != "E":
                source.skip_malformed_row(number, "expected E, or M and a turn", is_counted=True)

    return convert_indexed_turns(read_turns(), source)


def read_personachat(source: CorpusFile) -> Iterator[Conversation]:
    """Reads lines of two turns, numbered from 1 in each dialogue. Personas and candidate replies are not turns."""

    def read_turns() -> Iterator[tuple[int, str]]:
        dialogue_index = 0
        for number, line in _read_filled_lines(source):
            match = PERSONA_LINE.fullmatch(line)
            dialogue_index += not match or match[1] == "1"
            if match:
                yield from ((dialogue_index, text) for text in match.groups()[1:] if text not in (None, "__SILENCE__"))
            else:
                source.skip_malformed_row(
                    number, "expected a number, then a persona or two turns separated by a tab", is_counted=True
                )

    return convert_indexed_turns(read_turns(), source)


def read_cornell(source: CorpusFile) -> Iterator[Conversation]:
    """Reads one file of the films' lines and one that lists each conversation's line ids in order."""
    if not source.partner:
        raise UnknownFormatError(
            f"{source.name}: Cornell Movie-Dialogs needs movie_conversations.txt and movie_lines.txt"
        )
    id_file, text_file = sorted(
        [source, source.partner], key=lambda file: "".join(file.head[:1]).count(CORNELL_SEPARATOR)
    )
    # A character's name is stored as a role, because it needs no redaction.
    messages = {
        fields[0]: Message(fields[4], role=fields[3], split=source.split) for _, fields in _read_fields(text_file, 5)
    }
    for number, fields in _read_fields(id_file, 4):
        try:
            dialogue = [messages[line_id] for line_id in re.findall(r"\w+", fields[3])]
        except KeyError as error:
            raise id_file.build_error(number, f"{text_file.name} has no line {error}") from None
        if source.options.reply_as:
            yield from convert_messages(dialogue, source, SideResolver())
        else:  # Each line is a turn, as in the published corpus, even if it is empty.
            yield from convert_texts((message.text for message in dialogue), source.split, source)


def read_parallel(source: CorpusFile) -> Iterator[Conversation]:
    """Reads two files in which line n of the second answers line n of the first."""
    if not (partner := source.partner):
        raise UnknownFormatError(
            f"{source.name}: the file that is aligned with it is missing; give both, queries first, "
            "with --format parallel"
        )

    def read_pairs() -> Iterator[Pair]:
        for number, (query, reply) in enumerate(zip_longest(source.read_lines(), partner.read_lines()), 1):
            if not (query or "").strip() and not (reply or "").strip():
                continue
            if query is None or reply is None:
                longer, shorter = (partner, source) if query is None else (source, partner)
                raise _build_length_error(longer, shorter, number)
            yield query.strip(), reply.strip(), source.split

    return convert_pairs(read_pairs(), source)


def convert_indexed_turns(turns: Iterable[tuple[int, str]], source: CorpusFile) -> Iterator[Conversation]:
    """Converts (dialogue index, text) items in which each dialogue's turns are consecutive."""
    for _, dialogue in groupby(turns, key=itemgetter(0)):
        yield from convert_texts(map(itemgetter(1), dialogue), source.split, source)


def _build_length_error(longer: CorpusFile, shorter: CorpusFile, line: int) -> InputError:
    lengths = f"this has {sum(1 for _ in longer.read_lines()):,} lines and {shorter.name} has {line - 1:,}"
    return longer.build_error(line, f"aligned files must be of equal length, but {lengths}")


def _read_filled_lines(source: CorpusFile) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.read_lines(), 1):
        if line.strip():
            source.row_count += 1
            yield number, line


def _read_fields(source: CorpusFile, field_count: int) -> Iterator[tuple[int, list[str]]]:
    for number, line in _read_filled_lines(source):
        fields = [field.strip() for field in line.split(CORNELL_SEPARATOR, field_count - 1)]
        if len(fields) != field_count:
            cause = f"expected {field_count} fields separated by {CORNELL_SEPARATOR}, found {len(fields)}"
            raise source.build_error(number, cause)
        yield number, fields
