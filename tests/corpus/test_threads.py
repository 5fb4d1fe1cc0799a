"""Chat logs whose messages name a parent or a thread."""

import random

import pytest

from latent_chat.corpus import Corpus
from latent_chat.errors import InputError

TWEETS = """tweet_id,author_id,inbound,created_at,text,in_response_to_tweet_id
10,acme,False,2024-03-01 10:02,@71 Sorry! ^AB,30.0
20,72,True,2024-03-01 10:01,@acme Open today?,
30,71,True,2024-03-01 10:00,@acme It broke.,
40,acme,False,2024-03-01 10:03,@71 We will fix it.,10.0
50,acme,False,2024-03-01 10:04,@72 Until six.,20.0
60,73,True,2024-03-01 10:05,@72 Thanks for asking.,20.0
70,acme,False,2024-03-01 10:06,@74 You are welcome.,99.0
"""
TWEET_PAIRS = [("It broke.", "Sorry! We will fix it."), ("Open today?", "Until six.")]


@pytest.mark.parametrize(
    "columns", [None, ("speaker=author_id", "text=text"), ("tweet_id", "author_id", "text"), ("1", "2", "5", "4")]
)
def test_tweets_follow_their_parents_whatever_columns_are_requested(write_file, read_pairs, columns):
    assert read_pairs(write_file("tweets.csv", TWEETS), columns=columns) == TWEET_PAIRS


def test_tweets_give_customers_and_count_orphans(write_file):
    corpus = Corpus(write_file("tweets.csv", TWEETS))
    assert [conversation.customer for conversation in corpus] == ["71", "72"]
    assert corpus.skipped["reply to a message that is not in the file"] == 1


def test_linked_messages_requested_as_pairs_are_an_error(write_file, read_pairs):
    path = write_file("tweets.csv", TWEETS)
    with pytest.raises(InputError, match="each row is a message and not a pair; give --columns 'text=text'"):
        read_pairs(path, columns=("2", "5"))
    assert read_pairs(path, columns=("text=text",)) == TWEET_PAIRS


def test_unknown_link_column_stops_the_read_and_its_advice_works(write_file, read_pairs):
    path = write_file("tweets.csv", TWEETS.replace("in_response_to_tweet_id", "parent_toot"))
    with pytest.raises(InputError, match="add to --columns 'parent=parent_toot'"):
        read_pairs(path, columns=("speaker=author_id", "text=text"))
    assert read_pairs(path, columns=("speaker=author_id", "text=text", "parent=parent_toot")) == TWEET_PAIRS


def test_parents_without_an_id_column_are_an_error(write_file, read_pairs):
    path = write_file("tweets.csv", TWEETS.replace("tweet_id,author", "toot,author"))
    with pytest.raises(InputError, match="add 'id=NAME' to --columns"):
        read_pairs(path)
    assert read_pairs(path, columns=("id=toot",)) == TWEET_PAIRS


@pytest.mark.parametrize("seed", range(5))
def test_each_message_of_a_random_forest_replies_once_to_its_ancestors(write_file, seed):
    generator = random.Random(seed)
    parents = {f"m{index}": generator.choice(["", *(f"m{i}" for i in range(index)[-4:])]) for index in range(60)}
    rows = [f"{name},{parent},{name} author,{name}\n" for name, parent in generator.sample(list(parents.items()), 60)]
    conversations = list(Corpus(write_file("log.csv", "id,reply_to,author,text\n" + "".join(rows))))
    pairs = [pair for conversation in conversations for pair in conversation.pairs]
    assert sorted(pairs) == sorted((parent, name) for name, parent in parents.items() if parent)
    for conversation in conversations:
        texts = [turn.text for turn in conversation.turns]
        assert [parents[text] for text in texts[1:]] == texts[:-1]
    answered_roots = {parent for parent in parents.values() if parent and not parents[parent]}
    assert sum(not conversation.is_continuation for conversation in conversations) == len(answered_roots)


def test_ids_that_repeat_are_looked_up_within_the_conversation(write_file, read_pairs):
    log = "chat,id,reply_to,from,text\na,1,,A,hi\nb,1,,A,ha\nb,2,1,B,he\na,2,1,B,ho\n"
    assert read_pairs(write_file("log.csv", log)) == [("hi", "ho"), ("ha", "he")]


def test_chat_with_few_links_is_otherwise_in_order(write_file, read_pairs):
    log = "chat,id,reply_to,from,text\na,1,,A,one\na,2,,B,two\na,3,,A,three\na,4,1,C,four\n"
    assert read_pairs(write_file("log.csv", log)) == [("one", "two"), ("two", "three"), ("one", "four")]


def test_parent_ids_may_have_a_type_prefix(write_file, read_pairs):
    log = "id,parent_id,author,body\na,t3_post,A,hi\nc,t3_post,C,unrelated\nb,t1_a,B,ho\n"
    assert read_pairs(write_file("log.csv", log)) == [("hi", "ho")]


def test_cycle_of_parents_is_counted(write_file):
    corpus = Corpus(write_file("log.csv", "id,reply_to,from,text\n1,,A,hi\n2,1,B,ho\n3,4,A,x\n4,3,B,y\n"))
    assert [conversation.pairs for conversation in corpus] == [[("hi", "ho")]]
    assert corpus.report.removed == {"messages whose parents form a cycle": 2}


@pytest.mark.parametrize(("first_root", "second_root"), [("1", "2"), ("", "")])
def test_threads_within_a_channel_are_separate(write_file, read_pairs, first_root, second_root):
    log = f"channel,id,thread_ts,user,text\nc,1,{first_root},A,hi\nc,2,{second_root},B,ha\nc,3,1,C,ho\nc,4,2,A,he\n"
    for columns in (None, ("channel", "user", "text")):
        assert read_pairs(write_file("log.csv", log), columns=columns) == [("hi", "ho"), ("ha", "he")]
