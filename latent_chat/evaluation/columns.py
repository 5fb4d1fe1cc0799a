"""The metric names, grouped and ordered as tables show them."""

from typing import NamedTuple


class Column(NamedTuple):
    name: str  # The key in JSON output.
    heading: str
    decimal_places: int = 3
    shows_deviation: bool = False
    is_corpus_level: bool = False  # The metric has no value for a single query.

    def format_value(self, value: float) -> str:
        return f"{value:.{self.decimal_places}f}"


ANSWERED_PERCENTAGES = (100, 75, 50, 25)

COLUMN_GROUPS = {
    "Suggestions": [
        Column("match_rate", "match"),
        Column("top1_match_rate", "top-1 match"),
        Column("rouge", "ROUGE", 1),
        Column("self_rouge", "self-ROUGE", 1),
        Column("echo_rate", "echo"),
        Column("distinct_rate", "distinct replies", is_corpus_level=True),
    ],
    "Relevance": [
        Column("embedding_average", "average"),
        Column("embedding_extrema", "extrema"),
        Column("embedding_greedy", "greedy"),
        Column("ruber_referenced", "RUBER ref"),
        Column("ruber_unreferenced", "RUBER unref"),
        Column("ruber_geometric", "RUBER geo"),
        Column("ruber_arithmetic", "RUBER arith"),
    ],
    "Diversity and likelihood": [
        Column("distinct_1", "distinct-1", is_corpus_level=True),
        Column("distinct_2", "distinct-2", is_corpus_level=True),
        Column("entropy", "entropy", 2),
        Column("length", "length", 1),
        Column("perplexity", "perplexity", 1),
        Column("kl", "KL", 2),
    ],
    "Corpus BLEU": [Column(f"bleu_{order}", f"BLEU-{order}", is_corpus_level=True) for order in (1, 2, 3, 4)],
    "Sentence BLEU": [
        Column(f"sentence_bleu_{order}", f"sentence BLEU-{order}", shows_deviation=True) for order in (1, 2, 3, 4)
    ],
    "Lists of replies": [
        Column("precision_bleu_2", "precision BLEU-2"),
        Column("recall_bleu_2", "recall BLEU-2"),
        Column("list_distinct_1", "distinct-1 within"),
        Column("list_distinct_2", "distinct-2 within"),
    ],
    "Extrema with abstention": [
        Column(f"answering_{percentage}", f"top {percentage}% by score") for percentage in ANSWERED_PERCENTAGES
    ],
}
COLUMNS = {column.name: column for columns in COLUMN_GROUPS.values() for column in columns}
