"""One dialogue in the shapes of many products, with a private note, a bot's answer and an event where they exist."""

import csv
import io
import json
from typing import NamedTuple

import pytest

from latent_chat.errors import InputError

TEXTS = ["Where is my kettle?", "It ships tomorrow.", "Can I change the colour?", "Yes, pick another."]
AGENT_PAIRS = [(TEXTS[0], TEXTS[1]), (TEXTS[2], TEXTS[3])]
ALL_PAIRS = [(TEXTS[0], TEXTS[1]), (TEXTS[1], TEXTS[2]), (TEXTS[2], TEXTS[3])]
CUSTOMER, AGENT = "Ida Voss", "Tom Reed"


class Entry(NamedTuple):
    id: int
    kind: str
    text: str

    name = property(lambda self: self.select(CUSTOMER, AGENT, bot="Fin"))
    user_id = property(lambda self: self.select(71, 82, bot=93))
    email = property(lambda self: self.select("ida@example.org", "tom@example.com", bot="fin@example.com"))
    time = property(lambda self: f"2025-02-03T10:0{self.id}:00Z")
    epoch = property(lambda self: 1738576800 + 60 * self.id)
    is_customer = property(lambda self: self.kind == "customer")
    is_note = property(lambda self: self.kind == "note")

    def select(self, customer, agent, **others):
        """Returns the value for this entry's kind. The default for a note, a bot and an event is the agent's."""
        return customer if self.is_customer else others.get(self.kind, agent)


def list_entries(*other_kinds):
    rows = [("customer", TEXTS[0]), *((kind, f"Never learn this {kind}.") for kind in other_kinds)]
    rows += zip(("agent", "customer", "agent"), TEXTS[1:], strict=True)
    return [Entry(index, *row) for index, row in enumerate(rows, 1)]


def format_csv(records):
    output = io.StringIO()
    csv.writer(output).writerows([records[0], *(record.values() for record in records)])
    return output.getvalue()


PLAIN, WITH_NOTE, WITH_EVENT = list_entries(), list_entries("note"), list_entries("event")
WITH_BOT, WITH_ALL = list_entries("note", "bot"), list_entries("note", "bot", "event")

# fmt: off
HELP_DESKS = {
    "Zendesk comments with users": {
        "comments": [{"id": e.id, "author_id": e.user_id, "body": e.text, "public": not e.is_note, "created_at": e.time}
                     for e in WITH_NOTE],
        "users": [{"id": 71, "name": CUSTOMER, "role": "end-user"}, {"id": 82, "name": AGENT, "role": "admin"}]},
    "Zendesk ticket beside its comments": {
        "ticket": {"id": 5, "requester_id": 71, "assignee_id": 82, "description": TEXTS[0]},
        "comments": [{"id": e.id, "author_id": e.user_id, "body": e.text, "public": not e.is_note, "created_at": e.time}
                     for e in WITH_NOTE]},
    "Zendesk comments with the requester's id": [
        {"ticket_id": 5, "requester_id": 71, "author_id": e.user_id, "body": e.text, "public": not e.is_note,
         "created_at": e.time} for e in WITH_NOTE],
    "Zendesk Chat": {"id": "c1", "type": "chat", "visitor": {"id": "7", "name": CUSTOMER}, "history": [
        {"type": e.select("chat.msg", "chat.msg", event="chat.comment"), "name": e.name, "msg": e.text, "channel": "#1",
         "nick": e.select("visitor:7", "agent:8", bot="agent:trigger"), "timestamp": e.time,
         "sender_type": e.select("Visitor", "Agent", bot="Trigger")} for e in list_entries("bot", "event")]},
    "Sunshine Conversations": {"messages": [
        {"id": e.id, "received": e.time, "author": {"type": e.select("user", "business"), "displayName": e.name},
         "content": {"type": "text", "text": e.text}, "source": {"type": "web"}} for e in PLAIN[::-1]]},
    "Freshchat": {"messages": [
        {"id": e.id, "message_parts": [{"text": {"content": e.text}}], "actor_id": e.user_id, "conversation_id": "c1",
         "actor_type": e.select("user", "agent", bot="bot", event="system"), "created_time": e.time,
         "message_type": e.select("normal", "normal", note="private"), "channel_id": "w"} for e in WITH_ALL[::-1]]},
    "Freshdesk archive": [{"helpdesk_ticket": {"id": 5, "description": TEXTS[0], "requester_id": 71, "notes": [
        {"id": e.id, "body": e.text, "incoming": e.is_customer, "private": e.is_note, "user_id": e.user_id,
         "created_at": e.time, "deleted": False} for e in WITH_NOTE[1:]]}}],
    "Salesforce case comments": {"totalSize": 5, "records": [
        {"attributes": {"type": "CaseComment"}, "ParentId": "500", "CommentBody": e.text, "IsPublished": not e.is_note,
         "CreatedBy": {"Name": e.name, "UserType": e.select("CspLitePortal", "Standard")}, "CreatedDate": e.time}
        for e in WITH_NOTE]},
    "Salesforce case with its contact": {"records": [{"Id": "500", "Contact": {"Name": CUSTOMER}, "CaseComments": {
        "records": [{"ParentId": "500", "CommentBody": e.text, "IsPublished": not e.is_note, "CreatedDate": e.time,
                     "CreatedBy": {"Name": e.name}} for e in WITH_NOTE]}}]},
    "ServiceNow journal with the caller": {"result": [
        {"element_id": "9d", "element": e.select("comments", "comments", note="work_notes"), "value": e.text,
         "sys_created_by": e.select("ida.voss", "tom.reed"), "sys_created_on": e.time, "caller_id": CUSTOMER}
        for e in WITH_NOTE]},
    "Jira issue": {"issues": [{"key": "S-1", "fields": {
        "description": TEXTS[0], "reporter": {"accountId": "71", "displayName": CUSTOMER}, "comment": {"comments": [
            {"author": {"accountId": str(e.user_id), "displayName": e.name}, "body": e.text, "created": e.time,
             "jsdPublic": not e.is_note} for e in WITH_NOTE[1:]]}}}]},
    "LiveChat archive of API 2": {"chats": [{"type": "chat", "id": "M1", "visitor_name": CUSTOMER, "messages": [
        {"author_name": e.name, "text": e.text, "timestamp": e.epoch, "user_type": e.select("visitor", "agent",
         note="supervisor")} for e in WITH_NOTE]}]},
    "Zoho Desk": {"data": [
        {"id": e.id, "type": "comment", "content": e.text, "isPublic": False, "commentedTime": e.time,
         "commenter": {"name": e.name, "type": "AGENT"}} if e.is_note else
        {"id": e.id, "type": "thread", "channel": "EMAIL", "status": e.select("SUCCESS", "SUCCESS", event="DRAFT"),
         "content": e.text, "summary": e.text, "direction": e.select("in", "out"), "visibility": "public",
         "author": {"name": e.name, "type": e.select("END_USER", "AGENT")}, "createdTime": e.time, "canReply": True,
         "isForward": False, "responderId": "82"} for e in list_entries("note", "event")[::-1]]},
    "HubSpot": {"results": [
        {"id": e.id, "type": e.select("MESSAGE", "MESSAGE", note="COMMENT", event="THREAD_STATUS_CHANGE"),
         "conversationsThreadId": "9", "createdAt": e.time, "createdBy": e.select("V-71", "A-82", bot="B-93"),
         "senders": [{"actorId": e.select("V-71", "A-82", bot="B-93"), "name": e.name}], "text": e.text,
         "archived": False, "channelId": "1000"}
        | ({} if e.is_note else {"direction": e.select("INCOMING", "OUTGOING")}) for e in WITH_ALL[::-1]]},
    "Kayako": {"data": [
        {"id": e.id, "contents": e.text, "creator": {"id": e.user_id, "resource_type": "user"}, "is_requester":
         e.is_customer, "original": {"id": 1, "resource_type": e.select("case_message", "case_message", note="note",
         event="activity")}, "post_status": "SENT", "created_at": e.time, "resource_type": "post"}
        for e in list_entries("note", "event")[::-1]]},
    "Crisp": {"error": False, "data": [
        {"session_id": "s1", "type": e.select("text", "text", note="note", event="event"), "content": e.text,
         "from": e.select("user", "operator"), "origin": "chat", "fingerprint": e.id, "timestamp": e.epoch,
         "user": {"user_id": e.user_id, "nickname": e.name}, "automated": e.kind == "bot"} for e in WITH_ALL]},
    "Tidio": {"id": 5, "subject": "Kettle", "messages": [
        {"message_id": e.id, "author_type": e.select("contact", "operator"), "author_id": e.user_id,
         "message_type": e.select("public", "public", note="internal"), "message_content": e.text, "created_at": e.time}
        for e in WITH_NOTE]},
    "Drift": {"data": {"messages": [
        {"id": e.id, "conversationId": 9, "body": e.text, "createdAt": e.epoch, "orgId": 1,
         "type": e.select("chat", "chat", note="private_note", event="private_prompt"),
         "author": {"id": e.user_id, "type": e.select("contact", "user"), "bot": e.kind == "bot"}} for e in WITH_ALL]}},
    "Kustomer": {"data": [
        {"type": e.select("message", "message", note="note"), "id": e.id, "attributes":
         {"body": e.text, "createdAt": e.time} if e.is_note else
         {"channel": "chat", "direction": e.select("in", "out"), "preview": e.text, "auto": e.kind == "bot",
          "sentAt": e.time, "createdAt": e.time, "status": "sent", "externalId": "x"},
         "relationships": {"conversation": {"data": {"type": "conversation", "id": "9"}},
                           "createdBy": {"data": {"type": "user", "id": e.user_id}}}} for e in WITH_BOT]},
    "Dixa": {"data": [
        {"id": e.id, "authorId": e.user_id, "createdAt": e.time, "attributes": {
            "content": {"value": e.text, "_type": "Text"}, "direction": e.select("Inbound", "Outbound"),
            "isAutomated": e.kind == "bot", "_type": "ChatAttributes"}} for e in list_entries("bot")]},
    "Dixa export": [
        {"id": e.id, "csid": 9, "text": e.text, "author_name": e.name, "direction": e.select("inbound", "outbound"),
         "created_at": e.epoch, "is_automated_message": e.kind == "bot"} for e in list_entries("bot")],
    "Zammad": [
        {"id": e.id, "ticket_id": 5, "from": e.name, "to": "", "body": e.text, "content_type": "text/html",
         "internal": e.is_note, "type": e.select("web", "note"), "sender": e.select("Customer", "Agent", bot="System"),
         "type_id": 1, "sender_id": e.select(2, 1), "in_reply_to": None, "message_id": None, "reply_to": None,
         "created_by": e.email, "created_by_id": e.user_id, "created_at": e.time} for e in WITH_BOT],
    "Re:amaze": {"messages": [
        {"body": e.text, "visibility": int(e.is_note), "origin": 1, "created_at": e.time,
         "user": {"name": e.name, "email": e.email, "staff?": not e.is_customer},
         "conversation": {"subject": "Kettle", "slug": "kettle"}} for e in WITH_NOTE[::-1]]},
    "Groove": {"messages": [
        {"id": e.id, "body": e.text, "plain_text_body": e.text, "note": e.is_note, "created_at": e.time,
         "author": {"name": e.name, "role": e.select("customer", "agent")}} for e in WITH_NOTE]},
    "tawk.to": {"id": "c1", "visitor": {"name": CUSTOMER}, "messages": [
        {"sender": {"t": e.select("v", "a", bot="s"), "n": e.name}, "type": "msg", "time": e.time, "msg": e.text}
        for e in list_entries("bot")]},
    "Olark": {"kind": "Conversation", "id": "c1", "items": [
        {"kind": e.select("MessageToOperator", "MessageToVisitor", note="CommandMessage"), "nickname": e.name,
         "timestamp": e.epoch, "body": e.text} for e in WITH_NOTE]},
    "Amazon Connect": {"ContactId": "c1", "Transcript": [
        {"AbsoluteTime": e.time, "Content": e.text, "ContentType": "text/plain", "Id": e.id, "DisplayName": e.name,
         "Type": e.select("MESSAGE", "MESSAGE", event="EVENT"), "ParticipantId": e.user_id,
         "ParticipantRole": e.select("CUSTOMER", "AGENT", bot="SYSTEM")} for e in list_entries("bot", "event")]},
    "Twilio": {"messages": [
        {"sid": e.id, "body": e.text, "from": e.select("+15550001", "+15550002"), "to": e.select("+15550002",
         "+15550001"), "direction": e.select("inbound", "outbound-api"), "date_sent": e.time} for e in PLAIN[::-1]]},
}
CHATS = {
    "Mattermost": {"order": ["p"], "posts": {
        f"p{e.id}": {"id": f"p{e.id}", "create_at": e.epoch, "delete_at": 0, "user_id": e.user_id, "channel_id": "c",
                     "root_id": "", "message": e.text, "type": e.select("", "", event="system_join_channel")}
        for e in WITH_EVENT[::-1]}},
    "Mattermost bulk export": [{"type": "version", "version": 1}, {"type": "post", "post": {
        "team": "t", "channel": "c", "user": "ida", "message": TEXTS[0], "create_at": 1,
        "replies": [{"user": e.name, "message": e.text, "create_at": e.epoch} for e in PLAIN[1:]]}}],
    "Rocket.Chat": {"messages": [
        {"_id": e.id, "rid": "r", "msg": e.text, "ts": e.time, "u": {"_id": e.user_id, "username": e.name}}
        | ({"t": "uj"} if e.kind == "event" else {}) for e in WITH_EVENT[::-1]]},
    "Google Chat": {"messages": [
        {"creator": {"name": e.name, "email": e.email, "user_type": "Human"}, "text": e.text, "topic_id": f"t{e.id}",
         "created_date": f"Monday, February 3, 2025 at 10:0{e.id}:00\u202fAM UTC", "message_id": f"g/t{e.id}"}
        for e in PLAIN]},
    "Skype": {"userId": "8:ida", "conversations": [{"id": "8:tom", "displayName": AGENT, "MessageList": [
        {"id": e.id, "displayName": e.name, "originalarrivaltime": e.time, "content": e.text, "conversationid": "8:tom",
         "messagetype": e.select("RichText", "RichText", event="ThreadActivity/AddMember"), "from": f"8:{e.user_id}"}
        for e in WITH_EVENT[::-1]]}]},
    "Matrix": {"room_name": "r", "messages": [
        {"type": e.select("m.room.message", "m.room.message", event="m.room.member"), "sender": f"@{e.user_id}:x",
         "content": {"msgtype": "m.text", "body": e.text}, "origin_server_ts": e.epoch, "event_id": e.id}
        for e in WITH_EVENT]},
    "Twitter direct messages": [{"dmConversation": {"conversationId": "71-82", "messages": [
        {"messageCreate": {"recipientId": "1", "text": e.text, "senderId": e.user_id, "id": e.id, "createdAt": e.time}}
        for e in PLAIN[::-1]]}}],
    "Instagram": {"participants": [{"name": CUSTOMER}, {"name": AGENT}], "messages": [
        {"sender_name": e.name, "timestamp_ms": e.epoch, "content": e.select(e.text, e.text,
         event="Tom set the nickname for Ida to Idy.", note="Tom started a video chat.", bot="You pinned a message.")}
        for e in WITH_ALL[::-1]]},
    "Claude": [{"uuid": "c", "name": "Kettle", "chat_messages": [
        {"uuid": e.id, "text": e.text, "sender": e.select("human", "assistant"), "created_at": e.time,
         "content": [{"type": "text", "text": e.text}]} for e in PLAIN]}],
}
TABLES = {
    "Zendesk with the requester's id": [
        {"ticket_id": 5, "requester_id": 71, "author_id": e.user_id, "body": e.text, "public": not e.is_note,
         "created_at": e.time} for e in WITH_NOTE],
    "Salesforce with the user's type": [
        {"Id": e.id, "ParentId": "500", "IsPublished": not e.is_note, "CommentBody": e.text, "CreatedById": e.user_id,
         "CreatedBy.UserType": e.select("CspLitePortal", "Standard", bot="AutomatedProcess"), "CreatedDate": e.time}
        for e in WITH_BOT],
    "Salesforce report with the contact": [
        {"Case Number": 1026, "Contact Name": CUSTOMER, "Case Comment Created By": e.name, "Public": int(not e.is_note),
         "Case Comment Created Date": e.time, "Case Comments": e.text} for e in WITH_NOTE],
    "ServiceNow journal with the caller": [
        {"element_id": "9d", "element": e.select("comments", "comments", note="work_notes"), "value": e.text,
         "sys_created_by": e.select("ida.voss", "tom.reed"), "sys_created_on": e.time, "Caller": CUSTOMER}
        for e in WITH_NOTE],
    "Freshdesk": [
        {"id": e.id, "ticket_id": 5, "user_id": e.user_id, "incoming": e.is_customer, "private": e.is_note,
         "body_text": e.text, "created_at": e.time} for e in WITH_NOTE],
    "Intercom": [
        {"conversation_id": 5, "part_type": e.select("comment", "comment", note="note"), "body": e.text,
         "author_type": e.select("user", "admin", bot="bot"), "author_id": e.user_id, "created_at": e.epoch}
        for e in WITH_BOT],
    "Help Scout": [
        {"conversation_id": 5, "type": e.select("customer", "message", note="note", event="lineitem"), "body": e.text,
         "state": e.select("published", "published", bot="draft"), "createdBy.type": e.select("customer", "user"),
         "createdBy.id": e.user_id, "createdAt": e.time} for e in WITH_ALL],
    "Gorgias": [
        {"ticket_id": 5, "from_agent": not e.is_customer, "channel": e.select("email", "email", note="internal-note"),
         "body_text": e.text, "sender_email": e.email, "created_datetime": e.time} for e in WITH_NOTE[::-1]],
    "Front": [
        {"Message ID": e.id, "Conversation ID": 5, "Direction": e.select("Inbound", "Outbound"), "Author": e.name,
         "Autoreply": int(e.kind == "bot"), "Message date": e.time, "Extract": e.text} for e in list_entries("bot")],
    "agent and customer names": [
        {"Chat ID": 5, "Agent": AGENT, "Customer": CUSTOMER, "Sender": e.name, "Message": e.text} for e in PLAIN],
    "customer flag": [{"Chat ID": 5, "Customer": e.is_customer, "Sender": e.name, "Message": e.text} for e in PLAIN],
    "agent's name alone": [{"Chat ID": 5, "Agent Name": AGENT, "Sender": e.name, "Message": e.text} for e in PLAIN],
    "Twilio": [
        {"From": e.select("+15550001", "+15550002"), "To": e.select("+15550002", "+15550001"), "Body": e.text,
         "Status": e.select("received", "delivered", event="failed"), "SentDate": e.time,
         "Direction": e.select("inbound", "outbound-api")} for e in WITH_EVENT[::-1]],
}
# fmt: on


@pytest.mark.parametrize("name", HELP_DESKS)
def test_only_agents_visible_messages_are_replies_in_json(write_file, read_pairs, name):
    assert read_pairs(write_file("export.json", json.dumps(HELP_DESKS[name]))) == AGENT_PAIRS


@pytest.mark.parametrize("name", TABLES)
def test_only_agents_visible_messages_are_replies_in_csv(write_file, read_pairs, name):
    assert read_pairs(write_file("export.csv", format_csv(TABLES[name]))) == AGENT_PAIRS


@pytest.mark.parametrize("name", CHATS)
def test_chat_is_read_in_order_without_notices(write_file, read_pairs, name):
    expected = AGENT_PAIRS if name == "Claude" else ALL_PAIRS
    assert read_pairs(write_file("export.json", json.dumps(CHATS[name]))) == expected


@pytest.mark.parametrize("name", ["Signal", "LINE"])
def test_text_export_is_read_without_headings_and_placeholders(write_file, read_pairs, name):
    heading, line = {
        "Signal": ("", "[2025-02-03 10:0{0.id}] {0.name}: {0.text}\n"),
        "LINE": (
            "[LINE] Chat history with Tom\nSaved on: 02/04/2025, 09:00\n\nMon, 02/03/2025\n",
            "10:0{0.id}\t{0.name}\t{0.text}\n",
        ),
    }[name]
    text = heading + "".join(map(line.format, [*PLAIN, Entry(5, "customer", "[Photo]")]))
    assert read_pairs(write_file("chat.txt", text)) == ALL_PAIRS


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_messages_without_a_conversation_are_grouped_by_sender_and_recipient(write_file, read_pairs, suffix):
    rows = [("ann", "shop", "Open?"), ("cy", "shop", "Any kettles?"), ("shop", "ann", "Yes."), ("shop", "cy", "Two.")]
    records = [dict(zip(("from", "to", "body"), row, strict=True)) for row in rows]
    content = format_csv(records) if suffix == "csv" else json.dumps({"messages": records})
    assert read_pairs(write_file(f"sms.{suffix}", content)) == [("Open?", "Yes."), ("Any kettles?", "Two.")]


@pytest.mark.parametrize(
    ("key", "visible", "hidden"),
    [("visibility", "0", "1"), ("type", "message", "comment"), ("box", "open", "internal")],
)
def test_ambiguous_marker_in_json_stops_the_read_with_advice_that_works(write_file, read_pairs, key, visible, hidden):
    records = [{"role": e.select("customer", "agent"), "text": e.text, key: e.select(visible, visible, note=hidden)}
               for e in WITH_NOTE]  # fmt: skip
    path = write_file("export.json", json.dumps({"messages": records}))
    with pytest.raises(InputError, match=f"'private={key}=VALUE'"):
        read_pairs(path)
    assert read_pairs(path, columns=(f"private={key}={hidden}",)) == AGENT_PAIRS


@pytest.mark.parametrize("line", ["{1}: {0.text}\n", "{1}: {0.text}\n\n", "[10:0{0.id}] <{1}> {0.text}\n"])
def test_labelled_lines_are_turns_and_not_comma_separated_pairs(write_file, read_pairs, line):
    text = "".join(line.format(entry, entry.select("Customer", "Agent")) for entry in PLAIN)
    assert read_pairs(write_file("chat.txt", text)) == AGENT_PAIRS


def test_empty_line_separates_conversations_of_labelled_lines(write_file, read_pairs):
    text = "User: Open?\nAgent: Yes.\nUser: Thanks.\n\nUser: Any kettles?\nAgent: Two.\n"
    assert read_pairs(write_file("chat.txt", text)) == [("Open?", "Yes."), ("Any kettles?", "Two.")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[Internal note] Rude man.", None),
        ("Private note: rude man.", None),
        ("Tom Reed has joined the chat", None),
        ("I left the chat.", "I left the chat."),
        ("[THINK]Check the day.[/THINK]Yes.", "Yes."),
        ("<think>Check the day.</think><answer>Yes.</answer>", "Yes."),
        ("<|begin_of_thought|>Check.<|end_of_thought|><|begin_of_solution|>Yes.<|end_of_solution|>", "Yes."),
        ("<|channel|>analysis<|message|>Check.<|end|><|start|>assistant<|channel|>final<|message|>Yes.", "Yes."),
        ("Yes.\n\nTom Reed\nCustomer Support | Acme Ltd\nwww.example.com", "Yes."),
        ("Send it here.\n\nAcme Returns\n1 Mill Road", "Send it here.\n\nAcme Returns\n1 Mill Road"),
    ],
)
def test_text_that_marks_itself_is_not_a_reply(write_file, read_pairs, text, expected):
    turns = [("user", "Hi"), ("agent", "Hello"), ("user", "Open?"), ("agent", text)]
    path = write_file("log.csv", format_csv([{"role": role, "text": turn_text} for role, turn_text in turns]))
    assert read_pairs(path)[1:] == ([("Open?", expected)] if expected else [])


@pytest.mark.parametrize("weight", [{"loss": False}, {"loss_weight": 0}, {"training": False}])
def test_turn_without_loss_is_context(write_file, read_pairs, weight):
    messages = [{"role": entry.select("user", "assistant"), "content": entry.text} for entry in PLAIN]
    messages[1] |= weight
    assert read_pairs(write_file("data.json", json.dumps({"messages": messages}))) == AGENT_PAIRS[1:]


def test_preferred_output_is_the_reply(write_file, read_pairs):
    outputs = {key: [{"role": "assistant", "content": key}] for key in ("preferred_output", "non_preferred_output")}
    record = {"input": {"messages": [{"role": "user", "content": "Open?"}]}} | outputs
    assert read_pairs(write_file("data.json", json.dumps(record))) == [("Open?", "preferred_output")]


def test_authors_who_are_all_users_are_peers(write_file, read_pairs):
    messages = [{"author": {"name": entry.name, "type": "User"}, "text": entry.text} for entry in PLAIN]
    assert read_pairs(write_file("chat.json", json.dumps({"messages": messages}))) == ALL_PAIRS


def test_replies_member_that_is_not_a_list_is_ignored(write_file, read_pairs):
    posts = [{"channel": "c", "user": e.name, "message": e.text, "create_at": e.id, "replies": False} for e in PLAIN]
    posts.append(posts[0] | {"create_at": 9, "replies": True})
    assert read_pairs(write_file("posts.json", json.dumps(posts))) == ALL_PAIRS
