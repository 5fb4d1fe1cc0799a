"""Finds the files to read in the user's paths: in directories, in archives, and as partners of each other."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.options import ReadOptions
from latent_chat.corpus.split_names import SPLITS, find_split
from latent_chat.errors import InputError
from latent_chat.files.archive import Members
from latent_chat.files.encoding import BLOCK_SIZE

# The words in which the names of two files differ when one holds the queries and the other the replies.
_PARTNER_WORDS = [
    words.split("/")
    for words in (
        *("post/response", "posts/responses", "post/resp", "post/comment", "query/response", "queries/responses"),
        *("query/reply", "queries/replies", "question/answer", "questions/answers", "ask/answer", "q/a"),
        *("context/response", "prompt/response", "prompts/responses", "input/output", "inputs/outputs"),
        *("src/tgt", "src/trg", "source/target", "sources/targets", "enc/dec", "from/to"),
        "movie_conversations/movie_lines",
    )
]
_SELF_CONTAINED = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet", ".yml", ".yaml", ".srt", ".conv", ".zip")
_DAILY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")
_PAIRED_FORMATS = ("parallel", "cornell")


def find_sources(paths: Sequence[Path], options: ReadOptions) -> list[CorpusFile]:
    """Returns each file that `paths` name or contain, once and in a fixed order."""
    sources: list[CorpusFile] = []
    for path in paths:
        if path.is_dir():
            directory = CorpusFile(path, options=options, split=_get_directory_split(path))
            sources += _list_files(directory, (file.relative_to(path) for file in path.rglob("*") if file.is_file()))
        elif path.is_file():
            split = find_split(path.name) or _get_directory_split(path.parent)
            sources.append(CorpusFile(path, options=options, split=split))
        elif path.exists():
            raise InputError(
                f"{path}: a corpus is read more than once, so it must be a file or a directory, not a pipe"
            )
        else:
            raise InputError(f"{path}: no such file or directory")
    is_two_files = options.format in _PAIRED_FORMATS and len(sources) == 2
    if is_two_files and not _find_partner_paths(sources[0].path, Path.is_file):
        return [replace(sources[0], partner=sources[1])]
    return _combine_files(sources, Path.is_file, CorpusFile)


def find_archive_sources(archive: CorpusFile, members: Members) -> list[CorpusFile]:
    """Returns the files of an open archive, as `find_sources` does for a directory."""
    openers = {archive.path / member: opener for member, opener in members.items()}
    sources = [replace(source, opener=openers[source.path]) for source in _list_files(archive, members)]
    return _combine_files(sources, openers.__contains__, lambda path: CorpusFile(path, opener=openers[path]))


def _list_files(container: CorpusFile, relative_paths: Iterable[PurePath]) -> Iterator[CorpusFile]:
    for relative_path in sorted(relative_paths):
        if not any(part.startswith((".", "~$", "__MACOSX")) for part in relative_path.parts):
            directory_splits = (SPLITS.get(parent.name.lower()) for parent in relative_path.parents)
            split = next(filter(None, [find_split(relative_path.name), *directory_splits, container.split]), None)
            yield CorpusFile(container.path / relative_path, options=container.options, split=split, in_directory=True)


def _get_directory_split(directory: Path) -> str | None:
    """A directory such as ~/dev is a split only if a train directory is beside it."""
    directory = directory.absolute()
    split = SPLITS.get(directory.name.lower())
    return split if split and (split == "train" or any(directory.parent.glob("[Tt]rain*/"))) else None


def _combine_files(
    sources: list[CorpusFile], is_file: Callable[[Path], bool], create_source: Callable[[Path], CorpusFile]
) -> list[CorpusFile]:
    """Returns one source for each set of files that are read together: partners, all mails, a Slack channel's days."""
    groups: dict[object, CorpusFile] = {}
    for source in _attach_partners(sources, is_file, create_source):
        key: object = source.path
        if source.has_suffix(".eml", ".mbox"):
            key = "mail", source.split
        elif _DAILY_FILE.fullmatch(source.path.name):
            channel = source.path.parent
            users_path = (channel.parent if channel.name else channel / "..") / "users.json"
            if is_file(users_path):
                key, source.users_file = channel, create_source(users_path)
        if (first := groups.setdefault(key, source)) is not source:
            first.further_files.append(source)
    return list(groups.values())


def _attach_partners(
    sources: list[CorpusFile], is_file: Callable[[Path], bool], create_source: Callable[[Path], CorpusFile]
) -> Iterator[CorpusFile]:
    """Replaces each file of a two-file format by the first of the two, with the second as its `partner`."""
    visited: set[Path] = set()
    for source in sources:
        if source.path.resolve() in visited:
            continue
        may_have_partner = source.options.format in (None, *_PAIRED_FORMATS) and not source.has_suffix(*_SELF_CONTAINED)
        paths = _find_partner_paths(source.path, is_file) if may_have_partner else None
        if paths and not _is_tsv(source):
            first, second = (replace(create_source(path), options=source.options, split=source.split) for path in paths)
            source = replace(first, partner=second)
            visited.add(second.path.resolve())
        visited.add(source.path.resolve())
        yield source


def _is_tsv(source: CorpusFile) -> bool:
    """Returns whether a file has its own pairs, as input.txt may have although output.txt is beside it."""
    with source.open() as stream:
        return not source.options.format and all(b"\t" in stream.readline(BLOCK_SIZE).strip() for _ in range(2))


def _find_partner_paths(path: Path, is_file: Callable[[Path], bool]) -> tuple[Path, Path] | None:
    """Returns the paths of the queries and of the replies, if `path` is one of them and the other exists."""
    for words in _PARTNER_WORDS:
        for match in re.finditer(rf"(?<![a-z])(?:{'|'.join(words)})(?![a-z])", path.name, re.IGNORECASE):
            prefix, suffix = path.name[: match.start()], path.name[match.end() :]
            for convert_case in (str.lower, str.upper, str.title):
                first, second = (path.with_name(prefix + convert_case(word) + suffix) for word in words)
                if path in (first, second) and is_file(first) and is_file(second):
                    return first, second
    return None
