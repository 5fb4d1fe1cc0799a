"""Aligns the records of another system's output file with the cases of the data."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched, groupby
from pathlib import Path

from latent_chat.corpus.cleaning import clean_message
from latent_chat.errors import InputError
from latent_chat.evaluation.cases import EvaluationSet
from latent_chat.evaluation.reply_formats import Record, parse_records
from latent_chat.files.encoding import normalize_text
from latent_chat.files.input_file import InputFile
from latent_chat.suggestion.replier import Reply

logger = logging.getLogger(__name__)


def read_reply_file(path: Path, evaluation_set: EvaluationSet) -> list[list[Reply]]:
    """Returns the file's list of replies to each selected case. A list may be empty."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a regular file' if path.exists() else 'no such file'}")
    keys = [_build_query_key(case.query) for case in evaluation_set.all_cases]
    key_set = set(keys)
    records = parse_records(InputFile(path), lambda text: _build_query_key(text) in key_set)
    if records and all(record.query is not None for record in records):
        return _align_by_query(records, keys, evaluation_set, path)
    if records and records[0].position is not None:
        records = _group_by_index(records, evaluation_set.row_count, path)
    return _align_by_position([record.replies for record in records], evaluation_set, path)


def _build_query_key(query: str) -> str:
    """Cleans `query` as the corpus reader does, and ignores case and spacing, which tokenizers change."""
    return "".join(clean_message(normalize_text(query)).casefold().split())


def _group_by_index(records: Sequence[Record], row_count: int, path: Path) -> list[Record]:
    """Merges an indexed n-best list into one record for each index."""
    replies_by_index: dict[int, list[Reply]] = defaultdict(list)
    for record in records:
        replies_by_index[record.position or 0] += record.replies
    if (last_index := max(replies_by_index)) >= row_count:
        raise InputError(f"{path}: has replies for row {last_index + 1:,}, but the data has {row_count:,} rows")
    return [Record(replies_by_index[index]) for index in range(last_index + 1)]


def _align_by_position(reply_lists: list[list[Reply]], evaluation_set: EvaluationSet, path: Path) -> list[list[Reply]]:
    """Takes one record, or a constant number of single replies, for each row or each case of the data.

    A file may end after the last selected case. A blank line is a missing reply, unless it is surplus at the end.
    """
    row_count, case_count = evaluation_set.row_count, len(evaluation_set.all_cases)
    valid_lengths = (row_count, case_count, evaluation_set.cases[-1].index + 1)
    while len(reply_lists) not in valid_lengths:
        if nbest_length := _find_nbest_length(reply_lists, (case_count, row_count)):
            logger.info(f"{path}: every {nbest_length} lines are read as the n-best list of one query.")
            reply_lists = [_concatenate_lists(group) for group in batched(reply_lists, nbest_length, strict=True)]
        elif reply_lists and not reply_lists[-1]:
            reply_lists = reply_lists[:-1]
        else:
            rows = f" in {row_count:,} rows" if row_count != case_count else ""
            raise InputError(
                f"{path}: has {len(reply_lists):,} replies, but the data has {case_count:,} queries{rows}; give the "
                "same number of lines for each query in the data's order, or name each line's query"
            )
    is_by_row = len(reply_lists) == row_count
    return [reply_lists[case.row_index if is_by_row else case.index] for case in evaluation_set.cases]


def _find_nbest_length(reply_lists: Sequence[list[Reply]], list_counts: Sequence[int]) -> int:
    """Returns N if the file has N single replies for each of one of `list_counts` lists, and otherwise 0."""
    if any(len(replies) > 1 for replies in reply_lists) or not any(reply_lists[max(list_counts) :]):
        return 0
    return next((len(reply_lists) // count for count in list_counts if len(reply_lists) % count == 0), 0)


def _align_by_query(
    records: Sequence[Record], case_keys: Sequence[str], evaluation_set: EvaluationSet, path: Path
) -> list[list[Reply]]:
    """Matches records to cases by their query. The records of a repeated query go to its cases in order."""
    record_keys = [_build_query_key(record.query or "") for record in records]
    row_keys = {case.row_index: case_keys[case.index] for case in evaluation_set.all_cases}
    if len(records) == evaluation_set.row_count and all(record_keys[row] == key for row, key in row_keys.items()):
        return [records[case.row_index].replies for case in evaluation_set.cases]

    blocks_by_key, case_indices_by_key = defaultdict(list), defaultdict(list)
    for key, block in groupby(zip(record_keys, records, strict=True), key=lambda pair: pair[0]):
        blocks_by_key[key].append([record.replies for _, record in block])
    for index, key in enumerate(case_keys):
        case_indices_by_key[key].append(index)
    if missing := [case.query for case in evaluation_set.cases if case_keys[case.index] not in blocks_by_key]:
        raise InputError(f"{path}: has no row for {len(missing):,} of the queries, such as {missing[0][:60]!r}")
    replies_by_case: dict[int, list[Reply]] = {}
    for key, blocks in blocks_by_key.items():
        if indices := case_indices_by_key[key]:
            replies_by_case.update(zip(indices, _distribute_records(blocks, len(indices)), strict=True))
    return [replies_by_case[case.index] for case in evaluation_set.cases]


def _distribute_records(blocks: Sequence[Sequence[list[Reply]]], case_count: int) -> list[list[Reply]]:
    """Splits the records of one query, given as blocks of adjacent lines, among the `case_count` cases that have it.

    Each case gets one block if their numbers agree, and otherwise an equal number of records. If there are too few
    records, the last one is reused.
    """
    if len(blocks) != case_count:
        reply_lists = [replies for block in blocks for replies in block]
        blocks = list(batched(reply_lists, max(len(reply_lists) // case_count, 1), strict=False))
    return [_concatenate_lists(blocks[min(index, len(blocks) - 1)]) for index in range(case_count)]


def _concatenate_lists(reply_lists: Sequence[list[Reply]]) -> list[Reply]:
    """Concatenates the records of one case. Identical records count once."""
    return [reply for replies in dict.fromkeys(map(tuple, reply_lists)) for reply in replies]
