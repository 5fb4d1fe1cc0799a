"""Tables and records that hold a whole ticket or chat."""

import json

import pytest

from latent_chat.corpus import Corpus
from latent_chat.errors import InputError

PAIRS = [("Open today?", "Until six."), ("On Sunday too?", "No, sorry.")]
TRANSCRIPTS = {
    "Salesforce": '<p align="center">Chat Started: Monday, March 04, 2024, 10:00:00 (+0000)</p>'
    '<p align="center">Chat Origin: Web</p><p align="center">Agent Bob R</p>( 1s ) Ann: Open today?<br>'
    "( 9s ) Bob R: Until six.<br>( 1m 2s ) Ann: On Sunday too?<br>"
    "<p>Chat Transferred From Bob R To Cy</p>( 1m 9s ) Cy: No, sorry.<br>",
    "Zendesk Chat": "(10:00:00) *** Visitor 12 joined the chat ***\n(10:00:01) Visitor 12: Open today?\n"
    "(10:00:05) Bob Ray: Until six.\n(10:01:00) Visitor 12: On Sunday too?\n(10:01:30) Bob Ray: No, sorry.\n"
    "(10:02:00) *** Bob Ray left the chat ***",
    "whisper and bot": "[10:00] Customer: Open today?\n[10:00] Bot: One moment.\n[10:01] Cy (whisper): Rude man.\n"
    "[10:02] Bob: Until six.\n[10:03] Customer: On Sunday too?\n[10:04] Bob: No, sorry.",
    "labels alone": "Customer: Open today?\nAgent: Until six.\nCustomer: On Sunday too?\nAgent: No, sorry.\n"
    "Internal note: Rude man.\nBob has left the chat",
}
JIRA_HEADER = "Summary,Issue key,Project type,Reporter,Reporter Id,Security Level,Description,Comment,Comment,Comment\n"
JIRA_ROW = (
    'Hours,S-1,{},Ann Lee,5b1,,Open today?,04/Mar/24 10:01 AM;7f2;Until six.{},"04/Mar/24 10:02 AM;5b1;On Sunday '
    'too?{}","04/Mar/24 10:03 AM;7f2;No, sorry.{}"\n'
)


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_transcript_in_one_cell_or_string_is_a_conversation(write_file, read_pairs, name):
    body = TRANSCRIPTS[name]
    row = '570,005,k,"{}",Rude man.\n'.format(body.replace('"', '""'))
    table = "Id,CreatedById,ChatKey,Body,SupervisorTranscriptBody\n" + row * 2
    records = {"records": [{"Id": "570", "CreatedById": "005", "ChatKey": "k", "Body": body}] * 2}
    assert read_pairs(write_file("chats.csv", table)) == PAIRS * 2
    assert read_pairs(write_file("chats.json", json.dumps(records))) == PAIRS * 2


def test_form_field_is_a_line_of_its_message(write_file, read_pairs):
    record = {"transcript": "Customer: It is late.\nOrder: 12\nAgent: Sorry."}
    assert read_pairs(write_file("chats.json", json.dumps(record))) == [("It is late.\nOrder: 12", "Sorry.")]


def test_customer_column_gives_the_sides_and_the_names(write_file):
    table = 'Visitor Name,Transcript\nAnn Lee,"Ann Lee: Open today?\nBob: Until six.\nAnn Lee: Thanks."\n'
    (conversation,) = Corpus(write_file("chats.csv", table))
    assert (conversation.pairs, conversation.customer) == (PAIRS[:1], "Ann Lee")
    assert conversation.speakers == {"Ann Lee", "Bob"}


def test_visibility_column_beside_a_transcript_is_not_ignored(write_file, read_pairs):
    rows = 'true,"User: Open today?\nAgent: Until six."\nfalse,"User: Who?\nAgent: Rude man."\n'
    assert read_pairs(write_file("chats.csv", "Public,Transcript\n" + rows)) == PAIRS[:1]
    path = write_file("chats.csv", "Audience,Transcript\n" + rows)
    with pytest.raises(InputError, match="'public=Audience=VALUE'"):
        read_pairs(path)
    assert read_pairs(path, columns=("public=Audience=true",)) == PAIRS[:1]
    assert len(read_pairs(path, columns=("ignore=Audience",))) == 2


def test_jira_comments_follow_the_description(write_file, read_pairs):
    assert read_pairs(write_file("jira.csv", JIRA_HEADER + JIRA_ROW.format("software", "", "", ""))) == PAIRS


def test_jira_service_project_needs_marked_comments_or_confirmation(write_file, read_pairs):
    path = write_file("jira.csv", JIRA_HEADER + JIRA_ROW.format("service_desk", "", "", ""))
    with pytest.raises(InputError, match=r"does not mark internal comments.* --columns text=Comment"):
        read_pairs(path)
    assert read_pairs(path, columns=("text=Comment",)) == PAIRS
    marked_row = JIRA_ROW.format("service_desk", ";false", ";false", ";true")
    assert read_pairs(write_file("jira.csv", JIRA_HEADER + marked_row)) == PAIRS[:1]


def test_journal_is_read_alike_in_a_table_and_in_json(write_file, read_pairs):
    journal = (
        "2024-03-04 10:02:00 - Bob Ray (Work notes)\nRude man.\n\n"
        "2024-03-04 10:01:00 - Bob Ray (Additional comments (Customer visible))\nUntil six.\n"
    )
    task = {"number": "INC1", "caller_id": "Ann Lee", "short_description": "Hours", "description": "Open today?"}
    table = f'{",".join(task)},comments\n{",".join(task.values())},"{journal}"\n'
    assert read_pairs(write_file("tasks.csv", table)) == PAIRS[:1]
    assert read_pairs(write_file("tasks.json", json.dumps(task | {"comments": journal}))) == PAIRS[:1]
