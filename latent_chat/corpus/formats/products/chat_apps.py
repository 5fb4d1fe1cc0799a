"""The message records of chat applications."""

from latent_chat.corpus.cleaning import remove_emphasis
from latent_chat.corpus.formats.products.product_format import ProductFormat
from latent_chat.corpus.visibility import DELETED, MEDIA, SYSTEM_MESSAGES

# Messenger stores a notice as a message of the person who caused it. It starts with "You" or that person's name.
_MESSENGER_SUBJECT = r"(?!(?i:I|we|they|he|she|who)\b)[^\s,!?]+(?: [^a-z\s][^\s,!?]*){0,3}"
_MESSENGER_MEDIA = "attachment|photo|link|sticker|GIF|video|voice message|(?:live )?location|story|post|reel"
_MESSENGER_NOTICE = (
    r"Liked a message|.{0,60}[Rr]eacted .{1,40} to your message|You are now connected on Messenger"
    r"|Say hi to your new Facebook friend.*|The (?:video chat|video call|call) ended"
    r"|(?:Video|Audio) call (?:ended|started)"
    rf"|{_MESSENGER_SUBJECT} (?:(?:joined|left|created|started) (?:the|an?) (?:group|(?:audio |video )?call|video chat)"
    r"|named the group .*|missed (?:your|an?) (?:audio |video )?(?:call|chat)(?: (?:from|with) .*)?|called you"
    r"|changed the (?:(?:chat )?theme|group (?:photo|name)).*|(?:set|cleared) (?:the|your|\w+ own) nickname.*"
    r"|set the (?:emoji|quick reaction) to .*|(?:pinned|unpinned|unsent|liked) a message|created a poll.*"
    r"|voted for .* in the poll.*|(?:added|removed) .* (?:to|from) the group|replied to (?:an ad|your story)"
    r"|assigned this conversation to .*)"
)


def _decode_latin1_escapes(text: str) -> str:
    """Meta writes each UTF-8 byte as a character. Unlike detection, decoding also repairs the shortest texts."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:  # A tool has already decoded the text.
        return text


CHAT_APP_FORMATS = (
    ProductFormat(
        name="Telegram",
        signatures=("type date text from_id", "type date text actor_id", "type date text text_entities"),
        text="text",
        author='{id: from_id, name: "from"}',
        time="date_unixtime || date",
        id="id",
        parent="reply_to_message_id",
        exclude={SYSTEM_MESSAGES: "type != 'message'"},
    ),
    ProductFormat(
        name="Messenger",  # Instagram's is the same.
        signatures=("sender_name timestamp_ms",),
        text="content",
        author="sender_name",
        time="timestamp_ms",
        exclude={
            DELETED: "is_unsent",
            SYSTEM_MESSAGES: "call_duration || contains(['Call', 'Subscribe', 'Unsubscribe'], type) "
            f"|| extract(content, '^({_MESSENGER_NOTICE})[. ]*$')",
            MEDIA: f"extract(content, '^({_MESSENGER_SUBJECT} (sent|shared) an? ({_MESSENGER_MEDIA})[.])$')",
        },
        convert_text=_decode_latin1_escapes,
    ),
    ProductFormat(
        name="Messenger",  # end-to-end encrypted chats
        signatures=("senderName timestamp isUnsent",),
        text="text",
        author="senderName",
        time="timestamp",
        exclude={DELETED: "isUnsent", MEDIA: "type == 'placeholder'"},
    ),
    ProductFormat(
        name="Slack",
        signatures=("type ts text user", "type ts subtype", "type ts text bot_id"),
        text="text",
        author="{id: user || bot_id, name: user_profile.real_name || username, nickname: user_profile.display_name}",
        time="ts",
        role="(bot_id || user == 'USLACKBOT') && 'bot'",
        roles={"bot": "bot"},
        conversation="thread_ts || channel.id || channel",
        convert_text=remove_emphasis,
        exclude={
            SYSTEM_MESSAGES: "type != 'message' || subtype "
            "&& !contains(['bot_message', 'thread_broadcast', 'file_share', 'me_message'], subtype)"
        },
    ),
    ProductFormat(
        name="Discord",  # DiscordChatExporter and the API
        signatures=("type timestamp content author embeds", "type timestamp content author isPinned"),
        text="content",
        author="author",
        time="timestamp",
        role="(author.isBot || author.bot) && 'bot'",
        roles={"bot": "bot"},
        conversation="channel_id || outer.channel.id",
        id="id",
        parent="reference.messageId || message_reference.message_id",
        exclude={SYSTEM_MESSAGES: "!contains(['Default', 'Reply', '0', '19'], type)"},
    ),
    ProductFormat(
        name="Teams",  # Microsoft Graph
        signatures=("messageType createdDateTime body",),
        text="body.content",
        author='"from".user || "from".application',
        time="createdDateTime",
        role="\"from\".application && 'bot'",
        roles={"bot": "bot"},
        conversation="chatId || replyToId || (outer.replies && outer.id) "
        "|| (not_null(channelIdentity, replies) != null && id)",
        exclude={SYSTEM_MESSAGES: "messageType != 'message'", DELETED: "deletedDateTime"},
        children="replies",
    ),
    ProductFormat(
        name="Mattermost",
        signatures=("message create_at user_id channel_id",),
        text="message",
        author="{id: user_id}",
        time="create_at",
        role="props.from_bot || props.from_webhook",
        roles={"true": "bot"},
        conversation="root_id || (reply_count && reply_count != '0' && id) || channel_id",
        exclude={SYSTEM_MESSAGES: "extract(type, '^(system_)')", DELETED: "delete_at"},
    ),
    ProductFormat(
        name="Mattermost",  # the bulk export
        signatures=("message create_at user channel", "message create_at user channel_members"),
        text="message",
        author="user",
        time="create_at",
        conversation="(replies && create_at) || outer.create_at || channel || to_string(channel_members)",
        exclude={SYSTEM_MESSAGES: "extract(type, '^(system_)')"},
        children="replies",
    ),
    ProductFormat(
        name="Rocket.Chat",
        signatures=("rid msg ts u",),
        text="msg",
        author="{id: u._id, name: u.name || u.username}",
        time="ts",
        role="(bot && 'bot') || (token && 'visitor')",
        roles={"bot": "bot", "visitor": "customer"},
        conversation="tmid || (tcount && _id) || rid",
        exclude={SYSTEM_MESSAGES: "t"},
    ),
    ProductFormat(
        name="Matrix",
        signatures=("type sender content origin_server_ts",),
        text="content.body",
        author="{id: sender}",
        time="origin_server_ts",
        role="content.msgtype",
        roles={"m.notice": "bot"},
        conversation="room_id",
        exclude={
            SYSTEM_MESSAGES: "type != 'm.room.message' || content.\"m.new_content\"",
            MEDIA: "!contains(['m.text', 'm.notice'], content.msgtype)",
        },
    ),
    ProductFormat(
        name="WeChat",  # WeChatMsg (MemoTrace) and the MSG table
        signatures=("IsSender StrContent",),
        text="StrContent",
        author="{id: Sender || IsSender, name: NickName, nickname: Remark}",
        time="CreateTime || StrTime",
        conversation="StrTalker || TalkerId",
        exclude={SYSTEM_MESSAGES: "Type == '10000'", MEDIA: "Type && Type != '1'"},
    ),
    ProductFormat(
        name="WeChat",  # PyWxDump
        signatures=("is_sender type_name",),
        text="msg || content.msg",
        author="(is_sender == '1' && 'me') || talker",
        time="CreateTime",
        conversation="room_name",
        exclude={SYSTEM_MESSAGES: "type_name == '系统通知'", MEDIA: "type_name != '文本'"},
    ),
    ProductFormat(
        name="WeChat",  # WeFlow and EchoTrace
        signatures=("isSend createTime content",),
        text="content",
        author="{id: senderUsername || isSend, name: senderDisplayName}",
        time="createTime",
        conversation="talker",
        exclude={
            SYSTEM_MESSAGES: "type == '系统消息'",
            MEDIA: "type && !contains(['文本消息', '引用消息', '1'], type)",
        },
    ),
    ProductFormat(
        name="WeChat",  # chatlog
        signatures=("isSelf talker content",),
        text="content",
        author="{id: (isSelf && 'me') || sender, name: senderName}",
        time="time",
        conversation="talker",
        exclude={SYSTEM_MESSAGES: "type == '10000'", MEDIA: "type != '1'"},
    ),
    ProductFormat(
        name="WeChat",  # the database on macOS
        signatures=("mesDes msgContent",),
        text="msgContent",
        author="{id: mesDes}",
        time="msgCreateTime",
        exclude={SYSTEM_MESSAGES: "messageType == '10000'", MEDIA: "messageType != '1'"},
    ),
)
