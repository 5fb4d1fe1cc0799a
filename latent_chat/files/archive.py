"""Reads the members of zip and tar archives without extracting them, so that a killed process leaves no files."""

import io
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from latent_chat.files.compression import check_expanded_size, convert_errors
from latent_chat.files.input_file import InputFile

type Members = dict[PurePosixPath, Callable[[], Any]]  # from a member's path to a function that opens it

_ARCHIVE_NAME = re.compile(r"\.(?:zip|tar(?:\.gz|\.bz2|\.xz|\.zst)?|tgz)$", re.IGNORECASE)


def is_archive(file: InputFile) -> bool:
    return bool(_ARCHIVE_NAME.search(file.path.name))


@contextmanager
def open_archive(file: InputFile) -> Iterator[Members]:
    """Lists the regular files of an archive. They can be opened until the context exits."""
    with ExitStack() as stack:
        with convert_errors(file.name, "an archive"):
            members = (_open_zip if file.has_suffix(".zip") else _open_tar)(file, stack)
        yield {
            PurePosixPath(name.lstrip("/")): partial(_open_member, open_member, f"{file.name}/{name}")
            for name, open_member in members.items()
        }


def _open_zip(file: InputFile, stack: ExitStack) -> dict[str, Callable[[], Any]]:
    stream = stack.enter_context(file.open_stored())
    archive = stack.enter_context(zipfile.ZipFile(stream))
    check_expanded_size((member.file_size for member in archive.infolist()), stream.seek(0, io.SEEK_END), file.name)
    return {member.filename: partial(archive.open, member) for member in archive.infolist() if not member.is_dir()}


def _open_tar(file: InputFile, stack: ExitStack) -> dict[str, Callable[[], Any]]:
    # A compressed tar cannot seek backwards cheaply. It is decompressed into a file that has no directory entry.
    uncompressed = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with file.open() as stream:
        shutil.copyfileobj(stream, uncompressed)
    stored_size = uncompressed.tell()
    uncompressed.seek(0)
    archive = stack.enter_context(tarfile.open(fileobj=uncompressed, mode="r:"))  # noqa: SIM115
    check_expanded_size((member.size for member in archive), stored_size, file.name)  # Members may be sparse.
    return {member.name: partial(archive.extractfile, member) for member in archive if member.isfile()}


def _open_member(open_member: Callable[[], Any], name: str) -> Any:
    with convert_errors(name, "a member of an archive"):
        return open_member()
