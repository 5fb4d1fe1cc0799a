"""Stops the read where an unused column could change what is paired or what is private."""

import re
from collections.abc import Iterable, Mapping, Sequence

from latent_chat.corpus.columns import (
    GROUPING_FIELDS,
    Columns,
    find_name_columns,
    normalize_name,
    parse_column_request,
    recognize_columns,
)
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.fields import advise_on_visibility, build_visibility_error
from latent_chat.corpus.visibility import classify_cell, may_mark_visibility

_VISIBILITY_NAME = re.compile(
    r"public(?!ation)|publish(?!er)|priv(?:at|ac|ad|é)|intern(?!et|ation)|extern|visib|hidden|confiden(?:tial|cial)|"
    r"secret|draft|audience|restrict|securitylevel|(?:agents?|staff|team)only|whisper|(?:show|shown|shared)(?:to|with|in)|"
    r"sichtbar|öffentlich|vertraulich|公开|内部|私密|可见|草稿|видим|приват|внутренн"
)
_ATTRIBUTE_NAME = re.compile(r".*(?:id|at|on|date|time|url|name|email|count|number|ip|key)(?<!privat)")
_VISIBILITY_FLAGS = frozenset({"public", "private", "visibility"})
_MAX_LABEL_LENGTH = 30
_LINK_NAME = re.compile(r"parent|thread|(?:repl(?:y|ied|ies|ying)|respon(?:se|ds)|answers?)to|antwortauf|reference")


def check_columns(
    names: Sequence[str], columns: Columns, source: CorpusFile, line: int, is_known_product: bool = False
) -> None:
    """Raises InputError if a column outside `columns` may mark visibility or link messages.

    Unless `is_known_product`, a chat log without a conversation column must have no other candidate for one. It
    also records the columns' names in `source`, for later error messages.
    """
    source.column_names = {field: names[index] for field, index in columns.items()}
    unused_names = [names[index] for index in find_unused_columns(names, columns, source)]
    for name in unused_names:
        if _VISIBILITY_NAME.search(normalize_name(name)) and not _ATTRIBUTE_NAME.fullmatch(normalize_name(name)):
            raise source.build_error(line, f"the column {name!r} may mark private notes; {advise_on_visibility(name)}")
    request = parse_column_request(source.options.columns)
    if "reply" in columns:
        recognized = recognize_columns(names)
        if recognized.keys() >= {"parent", "text"} and names[recognized["parent"]] in unused_names and request.names:
            parent = names[recognized["parent"]]
            raise source.build_error(
                line,
                f"the column {parent!r} links rows, so each row is a message and not a pair; give --columns "
                f"'text={names[recognized['text']]}' or, if the rows are pairs, add 'ignore={parent}'",
            )
        return
    fields = columns.keys() | request.names.keys()
    if not fields & {"parent", "thread"}:
        for name in unused_names:
            if _LINK_NAME.search(normalize_name(name)):
                raise source.build_error(
                    line,
                    f"the column {name!r} may link messages; add to --columns 'parent={name}' if it holds the id of "
                    f"the message that a row answers, 'thread={name}' if it names a thread, or 'ignore={name}'",
                )
    if is_known_product or request.is_complete or fields & {*GROUPING_FIELDS, "recipient"}:
        return
    personal_names = {names[index] for index in find_name_columns(names, columns)}
    candidates = [name for name in unused_names if name not in personal_names]
    candidates += [names[index] for field, index in columns.items() if field == "customer"]
    candidates += [name for name in names if normalize_name(name) == "id" and "id" not in request.ignored]
    if candidates:
        raise source.build_error(
            line,
            f"cannot tell whether one of the columns {', '.join(candidates)[:200]} names the conversation; add to "
            "--columns 'conversation=NAME', or 'conversation=' if the file is one conversation",
        )


def check_unused_cells(cells: Mapping[str, str], columns: Columns, source: CorpusFile, line: int) -> bool:
    """Returns whether no cell marks the row as a note or a draft, and counts the row as removed otherwise.

    `cells` maps the name of each unused column to its value. One that may mark visibility raises InputError.
    """
    is_log = "text" in columns
    labels = [(name, cell) for name, cell in cells.items() if 0 < len(cell) <= _MAX_LABEL_LENGTH]
    if reason := next(filter(None, (classify_cell(*label, is_log) for label in labels)), None):
        source.report.removed[reason] += 1
        return False
    for name, label in labels:
        if may_mark_visibility(name, label, is_log) and _VISIBILITY_FLAGS.isdisjoint(columns):
            raise build_visibility_error(name, label, line, source)
    return True


def check_comment_type(types: Iterable[tuple[int, str]], name: str, columns: Columns, source: CorpusFile) -> None:
    """Raises InputError if the (line, value) items of the type column `name` have both comments and messages.

    The comments are then often internal.
    """
    lines = {value.strip().casefold(): line for line, value in types}
    if "comment" in lines and lines.keys() & {"message", "email", "reply"} and _VISIBILITY_FLAGS.isdisjoint(columns):
        raise build_visibility_error(name, "comment", lines["comment"], source)


def find_unused_columns(names: Sequence[str], columns: Columns, source: CorpusFile) -> list[int]:
    """Returns the indices of the named columns that no field uses and that `--columns` does not ignore."""
    request = parse_column_request(source.options.columns)
    recognized = recognize_columns(names)
    disabled = {recognized.get(field) for field, name in request.names.items() if not name}
    return [
        index
        for index, name in enumerate(names)
        if name and index not in {*columns.values(), *disabled} and normalize_name(name) not in request.ignored
    ]
