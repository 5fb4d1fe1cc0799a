import pytest

from latent_chat.corpus import Corpus
from latent_chat.evaluation import cases as cases_module
from latent_chat.evaluation.cases import read_evaluation_set, read_training_pairs, sample_training_pairs


def build_messages(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


@pytest.fixture
def read_cases(tmp_path, write_lines):
    return lambda name, rows: read_evaluation_set(Corpus(write_lines(tmp_path / name, rows))).cases


def test_adjacent_rows_with_one_query_are_one_case(read_cases):
    cases = read_cases("pairs.tsv", ["Hi\tHello", "Hi\tHey", "Hey\tBye", "Lost\t", "Hi\tYo"])
    expected = [("Hi", ["Hello", "Hey"]), ("Hey", ["Bye"]), ("Hi", ["Yo"])]
    assert [(case.query, case.references) for case in cases] == expected


def test_rows_with_reference_lists_are_separate_cases(read_cases):
    reference_lists = [["a", "b"], ["Hi", "c", "d"]]
    cases = read_cases("rows.jsonl", [{"query": "Hi", "responses": references} for references in reference_lists])
    assert [case.references for case in cases] == reference_lists


def test_messages_row_is_one_case_with_its_whole_conversation(read_cases):
    rows = [
        {"messages": build_messages("A taxi, please", "Now?", "Yes"), "responses": ["Booked.", "On its way."]},
        {"messages": build_messages("A table, please", "For two?", "Yes"), "responses": ["Reserved."]},
        {"messages": build_messages("A room, please", "Tonight?", "Yes"), "responses": ["Done."]},
    ]
    assert [
        {"messages": case.messages, "responses": case.references} for case in read_cases("rows.jsonl", rows)
    ] == rows


def test_each_assistant_turn_of_a_conversation_is_a_case(read_cases):
    messages = build_messages("A taxi, please", "Now?", "Yes", "Booked.")
    cases = read_cases("chats.jsonl", [{"messages": messages}])
    assert [(case.messages, case.references) for case in cases] == [
        (messages[:1], ["Now?"]),
        (messages[:3], ["Booked."]),
    ]


def test_speakers_alternate_back_from_the_reply_without_roles(read_cases):
    cases = read_cases("chats.jsonl", [{"turns": ["One", "Two", "Three"]}])
    assert [[turn.role for turn in case.turns] for case in cases] == [["user"], ["assistant", "user"]]


def test_test_split_is_scored_and_train_split_trains_the_metrics(tmp_path, write_lines):
    for split in ("train", "valid", "test"):
        write_lines(tmp_path / f"{split}.tsv", [f"Which?\tThe {split} one"])
    evaluation_set = read_evaluation_set(corpus := Corpus(tmp_path))
    assert [case.references for case in evaluation_set.cases] == [["The test one"]]
    assert read_training_pairs(evaluation_set, corpus, None).pairs == [("Which?", "The train one")]


@pytest.mark.parametrize("file_name", ["pairs.tsv", "test.tsv", "valid.tsv", "train.tsv"])
def test_scored_pairs_never_train_the_metrics_by_default(tmp_path, write_lines, file_name):
    corpus = Corpus(write_lines(tmp_path / file_name, ["Which?\tThis one"]))
    assert read_training_pairs(read_evaluation_set(corpus), corpus, None) is None


def test_large_corpus_is_sampled_uniformly(monkeypatch):
    monkeypatch.setattr(cases_module, "MAX_TRAINING_PAIRS", 100)
    numbers = [int(query) for query, _ in sample_training_pairs(Corpus([(str(n), "ok") for n in range(1000)]))]
    assert len(set(numbers)) == 100
    assert 400 < sum(numbers) / 100 < 600
