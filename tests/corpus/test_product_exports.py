"""The JSON exports of help desks and chat applications."""

import copy
import json
import random
from contextlib import suppress

import pytest

from latent_chat.corpus import Corpus, ReadOptions
from latent_chat.errors import InputError

CUSTOMER, AGENT = "Ida Voss", "Tom Reed"
TEXTS = ["My lamp flickers.", "Try another bulb.", "It still flickers.", "We will replace it."]
AGENT_PAIRS = [(TEXTS[0], TEXTS[1]), (TEXTS[2], TEXTS[3])]
ALL_PAIRS = [(TEXTS[0], TEXTS[1]), (TEXTS[1], TEXTS[2]), (TEXTS[2], TEXTS[3])]
NOTE = "Third complaint this month."


def build_messages(build_message, *hidden_overrides, start=0):
    """Returns the dialogue from `start` on, and before its last message an agent's NOTE for each override."""
    rows = [(text, index % 2 == 1, {}) for index, text in enumerate(TEXTS)]
    rows[3:3] = [(NOTE, True, overrides) for overrides in hidden_overrides]
    return [
        build_message(text, is_agent, AGENT if is_agent else CUSTOMER, f"2025-02-03T10:0{index}:00Z") | overrides
        for index, (text, is_agent, overrides) in enumerate(rows)
    ][start:]


def build_zendesk_message(text, is_agent, name, time):
    return {"author_id": 20 + is_agent, "body": text, "public": True, "created_at": time}


def build_freshdesk_message(text, is_agent, name, time):
    return {"body": f"<div>{text}</div>", "incoming": not is_agent, "private": False, "created_at": time}


def build_intercom_message(text, is_agent, name, time):
    author = {"type": "admin" if is_agent else "lead", "id": name[0], "name": name}
    return {"part_type": "close" if is_agent else "comment", "body": text, "author": author, "created_at": time}


def build_help_scout_message(text, is_agent, name, time):
    author = {"type": "user" if is_agent else "customer"} | dict(zip(("first", "last"), name.split(), strict=True))
    thread_type = "message" if is_agent else "customer"
    return {"type": thread_type, "state": "published", "body": text, "createdBy": author, "createdAt": time}


def build_chatwoot_message(text, is_agent, name, time):
    sender = {"name": name, "type": "user" if is_agent else "contact"}
    return {"content": text, "message_type": int(is_agent), "private": False, "sender": sender, "created_at": time}


def build_gorgias_message(text, is_agent, name, time):
    return {"body_text": text, "from_agent": is_agent, "public": True, "sender": {"name": name}, "sent_datetime": time}


def build_front_message(text, is_agent, name, time):
    author, recipients = {"first_name": name} if is_agent else None, [{"role": "from", "name": name, "handle": "a@b"}]
    return {"text": text, "is_inbound": not is_agent, "author": author, "recipients": recipients, "created_at": time}


def build_livechat_message(text, is_agent, name, time):
    return {"type": "message", "text": text, "visibility": "all", "author_id": f"u{is_agent:d}", "created_at": time}


def build_jira_message(text, is_agent, name, time):
    words = [{"type": "text", "text": text[:4]}, {"type": "text", "text": text[4:], "marks": [{"type": "em"}]}]
    body = {"type": "doc", "content": [{"type": "paragraph", "content": words}]}
    return {"body": body, "author": {"accountId": name[0], "displayName": name}, "jsdPublic": True, "created": time}


def build_salesforce_message(text, is_agent, name, time):
    author = {"Name": name, "UserType": "Standard" if is_agent else "CspLitePortal"}
    return {"CommentBody": text, "IsPublished": True, "ParentId": "500a", "CreatedBy": author, "CreatedDate": time}


def build_salesforce_mail(text, is_agent, name, time):
    return {"TextBody": text, "Incoming": not is_agent, "ParentId": "500a", "FromName": name, "MessageDate": time}


def build_servicenow_message(text, is_agent, name, time):
    return {"element": "comments", "element_id": "e1", "value": text, "sys_created_by": name, "sys_created_on": time}


def build_telegram_message(text, is_agent, name, time):
    entities = [text[:4], {"type": "bold", "text": text[4:]}]
    return {"id": time, "type": "message", "date": time, "from": name, "from_id": name[0], "text": entities}


def build_messenger_message(text, is_agent, name, time):
    return {"sender_name": name, "timestamp_ms": int(time[14:16]), "content": text}


def build_slack_message(text, is_agent, name, time):
    author = {"user": f"U{is_agent:d}", "user_profile": {"real_name": name}}
    return {"type": "message", "text": f"<@U9> *{text}*", "ts": f"{time[14:16]}.0001", **author}


def build_discord_message(text, is_agent, name, time):
    return {"id": time, "type": "Default", "timestamp": time, "content": text, "author": {"name": name}, "embeds": []}


def build_teams_message(text, is_agent, name, time):
    body, author = {"contentType": "html", "content": f"<p>{text}</p>"}, {"user": {"displayName": name}}
    return {"messageType": "message", "chatId": "19:a", "createdDateTime": time, "body": body, "from": author}


def build_weflow_message(text, is_agent, name, time):
    return {"type": "文本消息", "content": text, "isSend": int(is_agent), "senderDisplayName": name, "createTime": time}


def build_generic_message(text, is_agent, name, time):
    author = {"fullName": name, "type": "agent" if is_agent else "end_user"}
    return {"content": {"text": text}, "author": author, "isPublic": True, "created_at": time}


def build_labelled_message(text, is_agent, name, time):
    sender = "Agent" if is_agent else "Customer"
    return {"from": name, "sender": sender, "text": text, "content": [{"text": text}], "serverArrivalTime": time}


ZENDESK_COMMENTS = build_messages(build_zendesk_message, {"public": False})
ZENDESK_USERS = [{"id": 20, "name": CUSTOMER, "role": "end-user"}, {"id": 21, "name": AGENT, "role": "admin"}]
LIVECHAT_USERS = [{"id": "u0", "name": CUSTOMER, "type": "customer"}, {"id": "u1", "name": AGENT, "type": "agent"}]
HELP_DESK_EXPORTS = {
    "Zendesk ticket": {"requester": ZENDESK_USERS[0], "assignee": ZENDESK_USERS[1], "comments": ZENDESK_COMMENTS},
    "Zendesk API page": {"comments": ZENDESK_COMMENTS, "users": ZENDESK_USERS, "next_page": None},
    "Zendesk audits": {
        "users": ZENDESK_USERS,
        "audits": [
            {"ticket_id": 1, "events": [{"type": "Change", "value": "open"}]},
            *({"ticket_id": 1, "events": [comment, {"body": NOTE}]} for comment in ZENDESK_COMMENTS),
        ],
    },
    "Freshdesk": {
        "description_text": TEXTS[0],
        "requester": {"name": CUSTOMER},
        "responder_name": AGENT,
        "conversations": build_messages(build_freshdesk_message, {"private": True}, {"source": 8}, start=1),
    },
    "Intercom": {
        "id": "1",
        "source": {"body": TEXTS[0], "author": {"type": "user", "name": CUSTOMER}},
        "conversation_parts": {
            "conversation_parts": build_messages(
                build_intercom_message,
                {"part_type": "note_and_reopen"},
                {"part_type": "custom_action_started"},
                start=1,
            )
        },
    },
    "Help Scout": {
        "_embedded": {
            "threads": build_messages(
                build_help_scout_message, {"type": "note"}, {"state": "draft"}, {"type": "lineitem"}
            )[::-1]
        }
    },
    "Chatwoot": {"meta": {}, "payload": build_messages(build_chatwoot_message, {"private": True}, {"message_type": 2})},
    "Gorgias": {
        "object": "list",
        "data": build_messages(build_gorgias_message, {"public": False}, {"channel": "internal-note"}),
    },
    "Front": {"_results": build_messages(build_front_message, {"draft_mode": "shared"}, {"posted_at": 1})[::-1]},
    "LiveChat": {
        "users": LIVECHAT_USERS,
        "thread": {
            "events": build_messages(build_livechat_message, {"visibility": "agents"}, {"type": "system_message"})
        },
    },
    "Jira": {
        "fields": {
            "description": TEXTS[0],
            "reporter": {"accountId": "I", "displayName": CUSTOMER},
            "comment": {
                "comments": build_messages(
                    build_jira_message, {"jsdPublic": False}, {"visibility": {"type": "role"}}, start=1
                )
            },
        }
    },
    "Salesforce case": {
        "Description": TEXTS[0],
        "CaseComments": {"records": build_messages(build_salesforce_message, {"IsPublished": False}, start=1)},
    },
    "Salesforce mail": {"done": True, "records": build_messages(build_salesforce_mail, {"Status": "5"})},
    "wrapped records, newest first": {
        "edges": [
            {"node": row} for row in build_messages(build_labelled_message, {"status": "DRAFT"}, {"deleted": True})
        ][::-1]
    },
    "JSON:API": {
        "data": [
            {"type": "message", "attributes": row, "relationships": {"ticket": {"data": {"id": "1"}}}}
            for row in build_messages(build_labelled_message, {"internal": True})
        ]
    },
    "unknown help desk": {
        "case": {"labels": ["a", "b"], "timeline": build_messages(build_generic_message, {"isPublic": False})},
        "page": 1,
    },
}
EXPORTS_WITHOUT_ROLES = {
    "ServiceNow": {"result": build_messages(build_servicenow_message, {"element": "work_notes"})},
    "Telegram": {
        "about": "x",
        "chats": {"list": [{"messages": build_messages(build_telegram_message, {"type": "service"})}]},
    },
    "Messenger": {
        "messages": build_messages(
            build_messenger_message, {"content": "Reacted 👍 to your message "}, {"content": None}
        )
    },
    "Slack": build_messages(build_slack_message, {"subtype": "channel_join"}),
    "Discord": {"channel": {"id": "1"}, "messages": build_messages(build_discord_message, {"type": "GuildMemberJoin"})},
    "Teams": {"value": build_messages(build_teams_message, {"messageType": "systemEventMessage"})[::-1]},
    "WeChat": {"session": {"wxid": "a"}, "messages": build_messages(build_weflow_message, {"type": "图片消息"})},
}


@pytest.fixture
def read_json(tmp_path):
    """Writes each value on a line, and returns the conversations."""

    def write_and_read(*values, **options):
        path = tmp_path / "export"
        path.write_text("\n".join(map(json.dumps, values)))
        return list(Corpus(path, ReadOptions(**options)))

    return write_and_read


def get_pairs(conversations):
    return [pair for conversation in conversations for pair in conversation.pairs]


@pytest.mark.parametrize("name", HELP_DESK_EXPORTS)
def test_only_public_agent_messages_are_replies(read_json, name):
    (conversation,) = read_json(HELP_DESK_EXPORTS[name])
    assert conversation.turns == [
        (text, "assistant" if index % 2 else "user", index % 2 == 1) for index, text in enumerate(TEXTS)
    ]
    assert conversation.speakers == {CUSTOMER, AGENT}


@pytest.mark.parametrize("name", EXPORTS_WITHOUT_ROLES)
def test_every_turn_is_a_reply_without_roles(read_json, name):
    (conversation,) = read_json(EXPORTS_WITHOUT_ROLES[name])
    assert conversation.pairs == ALL_PAIRS
    assert conversation.speakers == {CUSTOMER, AGENT}


@pytest.mark.parametrize(
    "build_message",
    [
        build_freshdesk_message,
        build_intercom_message,
        build_help_scout_message,
        build_chatwoot_message,
        build_gorgias_message,
        build_front_message,
    ],
)
def test_conversations_stay_separate_in_any_container(read_json, build_message):
    messages = build_messages(build_message)
    rows = [message | {"conversation_id": number} for message in messages for number in (1, 2)]
    tickets = [{"id": number, "entries": messages} for number in (1, 2)]
    assert get_pairs(read_json(*rows)) == AGENT_PAIRS * 2
    assert get_pairs(read_json({"data": rows[:3], "page": 1}, {"data": rows[3:], "page": 2})) == AGENT_PAIRS * 2
    assert get_pairs(read_json({"id": 0, "subject": "No messages"}, *tickets)) == AGENT_PAIRS * 2


@pytest.mark.parametrize("start", [0, 1])
def test_description_opens_a_ticket_once(read_json, start):
    messages = build_messages(build_generic_message, start=start)
    ticket = {"subject": "Lamp", "description": f"<p>{TEXTS[0]}</p>", "timeline": messages}
    assert get_pairs(read_json(ticket)) == AGENT_PAIRS


def list_members(value):
    """Returns each (container, key) in a nested value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [member for key in keys for member in [(value, key), *list_members(value[key])]]


@pytest.mark.parametrize("name", HELP_DESK_EXPORTS | EXPORTS_WITHOUT_ROLES)
def test_value_of_any_type_gives_valid_texts_or_an_input_error(read_json, name):
    generator = random.Random(name)
    for _ in range(10):
        export = copy.deepcopy((HELP_DESK_EXPORTS | EXPORTS_WITHOUT_ROLES)[name])
        for container, key in generator.sample(list_members(export), 4):
            container[key] = generator.choice([None, True, 7, "", "\ud83d", [], ["x"], [{}], {}, {"id": ["x"]}])
        with suppress(InputError):
            texts = [text for pair in get_pairs(read_json(export)) for text in pair]
            assert all(text.encode().decode() == text.strip() for text in texts)


def test_jira_comments_are_grouped_by_their_url(read_json):
    rows = [
        row | {"self": f"/issue/{number}/comment/1"} for row in build_messages(build_jira_message) for number in (1, 2)
    ]
    assert get_pairs(read_json(*rows)) == ALL_PAIRS * 2


def test_requester_id_identifies_the_customer_and_copied_users_are_not_agents(read_json):
    copied = build_zendesk_message("Mine too.", False, "", "2025-02-03T11:00:00Z") | {"author_id": 30}
    (conversation,) = read_json({"requester_id": 20, "email_cc_ids": [30], "comments": [*ZENDESK_COMMENTS, copied]})
    assert conversation.pairs == AGENT_PAIRS
    assert conversation.customer == "20"


def test_bot_messages_are_context(read_json):
    (conversation,) = read_json(build_messages(build_chatwoot_message, {"message_type": 3, "sender": None}))
    assert conversation.turns[3] == (NOTE, "assistant", False)
    assert conversation.pairs == AGENT_PAIRS


@pytest.mark.parametrize("build_message", [build_chatwoot_message, build_generic_message])
def test_unknown_visibility_stops_the_read_and_its_advice_works(read_json, build_message):
    messages = [{"audience": "tier1"} | message for message in build_messages(build_message, {"audience": "tier2"})]
    with pytest.raises(InputError, match=r"'audience' may mark private notes.*private=audience=VALUE"):
        read_json({"messages": messages})
    assert get_pairs(read_json({"messages": messages}, columns=("private=audience=tier2",))) == AGENT_PAIRS


def test_unknown_visibility_value_stops_the_read_and_its_advice_works(read_json):
    export = {"users": LIVECHAT_USERS, "events": build_messages(build_livechat_message, {"visibility": "tier2"})}
    with pytest.raises(InputError, match=r"'tier2' in the column 'visibility'.*public=visibility=VALUE"):
        read_json(export)
    assert get_pairs(read_json(export, columns=("public=visibility=all",))) == AGENT_PAIRS
    assert NOTE in str(read_json(export, columns=("ignore=visibility",)))


@pytest.mark.parametrize(
    "build_message",
    [
        build_zendesk_message,
        build_freshdesk_message,
        build_intercom_message,
        build_front_message,
        build_jira_message,
        build_slack_message,
        build_teams_message,
    ],
)
@pytest.mark.parametrize("overrides", [{"private": True}, {"internal": True}, {"is_draft": True}])
def test_visibility_keys_added_to_a_product_record_apply(read_json, build_message, overrides):
    assert NOTE not in str(read_json({"messages": build_messages(build_message, overrides)}))


def test_servicenow_journal_field_is_split_into_messages(read_json):
    entries = [(AGENT, "Additional comments", TEXTS[1]), (AGENT, "Work notes", NOTE)]
    entries += [(CUSTOMER, "Additional comments", TEXTS[2]), (AGENT, "Additional comments", TEXTS[3])]
    journal = [f"2025-02-03 10:0{index}:00 - {{}} ({{}})\n{{}}\n\n".format(*row) for index, row in enumerate(entries)]
    task = {"short_description": "Lamp", "description": TEXTS[0], "caller_id": {"display_value": CUSTOMER}}
    tasks = [task | {"number": number, "comments_and_work_notes": "".join(journal[::-1])} for number in ("I1", "I2")]
    assert get_pairs(read_json({"result": tasks})) == AGENT_PAIRS * 2


def test_slack_threads_are_separate_from_the_channel(read_json):
    messages = build_messages(build_slack_message)
    messages[0]["thread_ts"] = messages[3]["thread_ts"] = messages[0]["ts"]
    assert sorted(get_pairs(read_json(messages))) == [(TEXTS[0], TEXTS[3]), (TEXTS[1], TEXTS[2])]


def test_discord_reply_is_paired_with_the_referenced_message(read_json):
    messages = build_messages(build_discord_message)
    messages[3] |= {"type": "Reply", "reference": {"messageId": messages[0]["id"]}}
    assert sorted(get_pairs(read_json(messages))) == sorted([*ALL_PAIRS[:2], (TEXTS[0], TEXTS[3])])


def test_teams_channel_posts_contain_their_replies(read_json):
    first, second, third, fourth = (message | {"chatId": None} for message in build_messages(build_teams_message))
    posts = [first | {"id": "1", "replies": [fourth]}, third | {"id": "2", "replies": []}]
    assert get_pairs(read_json({"value": [*posts, second | {"replyToId": "9"}]})) == [(TEXTS[0], TEXTS[3])]


def test_messenger_texts_and_names_are_decoded(read_json):
    rows = [("Zoë Voss", "好"), ("René Reed", "À")]
    garbled = [[text.encode().decode("latin-1") for text in row] for row in rows]
    messages = [{"sender_name": name, "content": text, "timestamp_ms": 1} for name, text in garbled]
    (conversation,) = read_json({"messages": messages})
    assert (conversation.pairs, conversation.speakers) == ([("好", "À")], {"Zoë Voss", "René Reed"})


def test_metadata_files_in_an_export_directory_are_skipped(tmp_path):
    files = {
        "users.json": [{"id": "U0", "name": "ida", "profile": {"real_name": CUSTOMER, "status_text": "Away"}}],
        "channels.json": [{"id": "C1", "members": ["U0", "U1"], "topic": {"value": "Lamps", "creator": "U0"}}],
        "2025-02-03.json": build_messages(build_slack_message),
    }
    for name, value in files.items():
        (tmp_path / name).write_text(json.dumps(value))
    assert get_pairs(Corpus(tmp_path)) == ALL_PAIRS
