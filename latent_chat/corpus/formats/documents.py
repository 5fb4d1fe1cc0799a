"""The three containers of nested records: JSON, YAML and Parquet."""

from collections.abc import Iterator
from itertools import chain

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.formats.json_records import Record, read_json_records
from latent_chat.corpus.formats.records import MAX_DEPTH, convert_records
from latent_chat.errors import InputError
from latent_chat.files.compression import convert_errors
from latent_chat.files.encoding import MAX_LINE_LENGTH


def read_json(source: CorpusFile) -> Iterator[Conversation]:
    users = [user for _, user in read_json_records(source.users_file)] if source.users_file else None
    records = chain(read_json_records(source), *map(_read_further_records, source.further_files))
    return convert_records(records, source, users)


def read_yaml(source: CorpusFile) -> Iterator[Conversation]:
    return convert_records(_read_yaml_records(source), source)


def read_parquet(source: CorpusFile) -> Iterator[Conversation]:
    source.unit = "row"
    return convert_records(_read_parquet_records(source), source)


def _read_further_records(file: CorpusFile) -> Iterator[Record]:
    """Yields the records of one of `further_files`. A malformed row in one is an error."""
    yield from read_json_records(file)
    file.check_malformed_rows()


def _read_yaml_records(source: CorpusFile) -> Iterator[Record]:
    import yaml

    text = ""
    for block in source.read_blocks():
        text += block
        if len(text) > MAX_LINE_LENGTH:
            raise InputError(f"{source.name}: YAML is limited to {MAX_LINE_LENGTH:,} characters; use JSON Lines")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # It keeps "yes" and "12:30" as strings.
    try:
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            line_number = getattr(event.start_mark, "line", 0) + 1
            if depth > MAX_DEPTH:
                raise source.build_error(line_number, f"nested deeper than the limit of {MAX_DEPTH} levels")
            if isinstance(event, yaml.AliasEvent):
                raise source.build_error(line_number, "aliases are not supported; quote a text that starts with *")
        documents = list(yaml.load_all(text, loader))
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise source.build_error(line_number, f"not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source.name}: not valid YAML: {' '.join(str(error).split())}") from None
    source.unit = "document"
    return enumerate(documents, 1)


def _read_parquet_records(source: CorpusFile) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    with source.open_stored() as stream, convert_errors(source.name, "Parquet"), ParquetFile(stream) as file:
        yield from enumerate((row for batch in file.iter_batches(batch_size=4096) for row in batch.to_pylist()), 1)
