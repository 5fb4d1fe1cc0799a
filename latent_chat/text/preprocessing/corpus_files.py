"""The files of a prepared corpus. Turns are flat arrays, written one batch at a time and memory-mapped for reading."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from latent_chat.config import TextSettings
from latent_chat.corpus.conversation import Turn
from latent_chat.text.preprocessing.report import Report
from latent_chat.text.sequences import Examples, LengthLimits, Sequences, Turns
from latent_chat.text.vocabulary import Vocabulary

_DTYPES: dict[str, type[np.integer]] = {
    "token_ids": np.int32,
    "token_lengths": np.int16,
    "text_bytes": np.uint8,
    "text_lengths": np.int32,
    "sides": np.int8,
    "history_lengths": np.int8,
}


class CorpusSummary(BaseModel):
    settings: TextSettings
    limits: LengthLimits
    report: Report
    samples: list[list[Turn]]


def save_corpus(
    directory: Path, summary: CorpusSummary, vocabulary: Vocabulary, reply_indices: dict[str, np.ndarray]
) -> None:
    """Writes everything but the turns. `reply_indices` has the examples of each split, by name."""
    (directory / "summary.json").write_text(summary.model_dump_json(), encoding="utf-8")
    vocabulary.save(directory / "vocabulary.json")
    np.savez(directory / "examples.npz", allow_pickle=False, **reply_indices)


def load_corpus(directory: Path) -> tuple[CorpusSummary, Vocabulary, dict[str, Examples]]:
    """Inverts `save_corpus`. Raises `OSError` or `ValueError` if a file is missing or truncated."""
    summary = CorpusSummary.model_validate_json((directory / "summary.json").read_bytes())
    turns = open_turns(directory)
    try:
        with np.load(directory / "examples.npz") as arrays:
            examples = {name: Examples(turns, indices, summary.limits) for name, indices in arrays.items()}
    except (EOFError, BadZipFile) as error:
        raise ValueError(f"examples.npz in {directory} is truncated") from error
    return summary, Vocabulary.load(directory / "vocabulary.json"), examples


def append_turns(directory: Path, turns: Turns) -> None:
    tokens, texts = turns.tokens, turns.texts
    arrays = tokens.ids, tokens.lengths, texts.ids, texts.lengths, turns.sides, turns.history_lengths
    for (name, dtype), values in zip(_DTYPES.items(), arrays, strict=True):
        with (directory / name).open("ab") as file:
            file.write(values.astype(dtype).tobytes())


def open_turns(directory: Path) -> Turns:
    """Raises `OSError` or `ValueError` if a file is missing or truncated."""
    token_ids, token_lengths, text_bytes, text_lengths, sides, history_lengths = (
        np.asarray(np.memmap(directory / name, dtype, "r")) for name, dtype in _DTYPES.items()
    )
    row_counts = {len(token_lengths), len(text_lengths), len(sides), len(history_lengths)}
    if len(row_counts) > 1 or (token_lengths.sum(), text_lengths.sum()) != (len(token_ids), len(text_bytes)):
        raise ValueError(f"the turn files in {directory} have inconsistent sizes")
    return Turns(Sequences(token_ids, token_lengths), Sequences(text_bytes, text_lengths), sides, history_lengths)
