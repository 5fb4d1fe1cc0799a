"""The message records of help desks."""

from latent_chat.corpus.formats.products.product_format import ProductFormat
from latent_chat.corpus.visibility import DELETED, DRAFTS, PRIVATE_NOTES, SYSTEM_MESSAGES

SALESFORCE_ROLES = {"standard": "agent", "automatedprocess": "bot"} | dict.fromkeys(
    ("guest", "cspliteportal", "customersuccess", "powercustomersuccess", "powerpartner", "selfservice"), "customer"
)  # by User.UserType

_ROLES_BY_IS_INCOMING = {"true": "customer", "false": "agent"}
_CALLER = "(caller_id.display_value || caller_id || outer.caller_id.display_value || outer.caller_id)"
_JOURNAL_TIME = r"[\d./-]{8,10} \d\d?:\d\d(?::\d\d)?(?: [AP]M)?"
# "2024-01-15 09:30:00 - Ann Lee (Additional comments)", then the text
JOURNAL_ENTRY = (
    rf"(?m)^(?P<time>{_JOURNAL_TIME}) - (?P<author>.{{1,100}}?) \((?P<journal>[^()\n]+(?:\([^()\n]+\))?)\) *$"
    rf"(?P<entry>(?:\n(?!{_JOURNAL_TIME} - ).*)*)"
)

HELP_DESK_FORMATS = (
    ProductFormat(
        name="Zendesk",  # comments, and the events of audits and incremental exports
        signatures=("author_id public body", "author_id public html_body", "author_id public plain_body"),
        text="body || html_body || plain_body",
        author="author || author_id",
        time="created_at || outer.created_at",
        role="(author_id == '-1' || via.channel == 'rule') && 'rule' || author.role",
        roles={"rule": "bot", "end-user": "customer", "agent": "agent", "admin": "agent"},
        conversation="ticket_id || outer.ticket_id",
        visibility_keys=("public",),
        exclude={SYSTEM_MESSAGES: "public == null"},
        other_customers="outer.email_cc_ids || outer.collaborator_ids",
    ),
    ProductFormat(
        name="Zendesk Chat",
        signatures=("type nick timestamp",),
        text="msg",
        author="{id: nick, name: name}",
        time="timestamp",
        role="extract(nick, '(trigger)') || extract(nick, '^(agent|visitor)')",
        roles={"visitor": "customer", "agent": "agent", "trigger": "bot"},
        exclude={SYSTEM_MESSAGES: "type != 'chat.msg'"},
    ),
    ProductFormat(
        name="Freshdesk",
        signatures=("incoming private body", "incoming private body_text"),
        text="body || body_text",
        author="user_id",
        time="created_at",
        role="incoming",
        roles=_ROLES_BY_IS_INCOMING,
        conversation="ticket_id",
        exclude={PRIVATE_NOTES: "private || source == '8'", DELETED: "deleted"},  # Source 8 is a forward.
        opening="outer.{body: description || description_text, incoming: `true`, user_id: requester_id}",
    ),
    ProductFormat(
        name="Intercom",
        signatures=("part_type author",),
        text="body",
        author="author",
        time="created_at",
        role="(author.from_ai_agent && 'bot') || author.type",
        roles={"user": "customer", "lead": "customer", "contact": "customer", "admin": "agent", "team": "agent"}
        | {"bot": "bot"},
        conversation="conversation_id || outer.id",
        # An agent can reply while assigning, opening, closing or snoozing.
        exclude={
            PRIVATE_NOTES: "contains(part_type, 'note')",
            DELETED: "redacted",
            SYSTEM_MESSAGES: "!contains(['comment', 'quick_reply', 'assignment', 'away_mode_assignment', 'open', "
            "'close', 'snoozed', 'assign_and_reopen', 'assign_and_unsnooze'], part_type)",
        },
        opening="(outer.source || outer.conversation_message).{body: body, author: author, part_type: 'comment'}",
    ),
    ProductFormat(
        name="Help Scout",
        signatures=("type createdBy body state", "type createdBy body source", "type createdBy action"),
        text="body",
        author="createdBy",
        time="createdAt",
        role="createdBy.type",
        roles={"customer": "customer", "user": "agent", "team": "agent", "system_user": "bot"},
        exclude={
            PRIVATE_NOTES: "contains(['note', 'phone', 'forwardparent', 'forwardchild'], type)",
            DRAFTS: "state && state != 'published'",
            SYSTEM_MESSAGES: "!contains(['customer', 'message', 'reply', 'chat', 'beaconchat'], type)",
        },
    ),
    ProductFormat(
        name="Chatwoot",
        signatures=("message_type private content content_type", "message_type private content sender"),
        text="content",
        author="sender || sender_id",
        time="created_at",
        role="(contains(['agent_bot', 'captain_assistant'], sender.type) || sender_type == 'AgentBot' "
        "|| content_attributes.automation_rule_id) && 'template' || message_type",
        roles={"0": "customer", "incoming": "customer", "1": "agent", "outgoing": "agent"}
        | {"3": "bot", "template": "bot"},
        conversation="conversation_id || conversation.id",
        exclude={
            PRIVATE_NOTES: "private",
            SYSTEM_MESSAGES: "contains(['2', 'activity'], message_type)",
            DELETED: "content_attributes.deleted",
            DRAFTS: "status == 'failed'",
        },
        customer="outer.meta.sender",
        ignored_keys=("external_source_ids", "external_error"),
    ),
    ProductFormat(
        name="Gorgias",
        signatures=("from_agent body_text", "from_agent body_html", "from_agent stripped_text"),
        text="stripped_text || body_html || body_text",
        author="sender",
        time="created_datetime || sent_datetime",
        role="(rule_id || via == 'rule') && 'rule' || from_agent",
        roles={"false": "customer", "true": "agent", "rule": "bot"},
        conversation="ticket_id",
        visibility_keys=("public",),
        exclude={
            PRIVATE_NOTES: "channel == 'internal-note' || source.type == 'internal-note'",
            DRAFTS: "failed_datetime",
        },
    ),
    ProductFormat(
        name="Front",
        signatures=("is_inbound created_at body", "is_inbound created_at text", "posted_at author body"),
        text="text || body",
        author="author || (recipients[?role == 'from'] | [0])",
        time="created_at",
        role="is_inbound",
        roles=_ROLES_BY_IS_INCOMING,
        conversation="conversation_id || _links.related.conversation",
        exclude={PRIVATE_NOTES: "posted_at || type == 'internal'", DRAFTS: "is_draft || draft_mode || error_type"},
    ),
    ProductFormat(
        name="LiveChat",  # "recipients" is the name of "visibility" before API 3.4.
        signatures=(
            *(f"type created_at author_id {key}" for key in ("visibility text", "recipients text", "form_id")),
            "type created_at author_id content_type url",
            "system_message_type",
        ),
        text="text",
        author="author_id",
        time="created_at",
        conversation="chat_id || thread_id",
        visibility_keys=("visibility", "recipients"),
        exclude={PRIVATE_NOTES: "(visibility || recipients) == 'agents'", SYSTEM_MESSAGES: "type != 'message'"},
    ),
    ProductFormat(
        name="LiveChat",  # API 2, in which a supervisor's messages are whispers
        signatures=("author_name text user_type timestamp",),
        text="text",
        author="author_name",
        time="timestamp",
        role="user_type",
        roles={"visitor": "customer", "agent": "agent"},
        exclude={PRIVATE_NOTES: "user_type == 'supervisor'", SYSTEM_MESSAGES: "type && type != 'message'"},
    ),
    ProductFormat(
        name="Jira",
        signatures=(
            *(f"author body created {key}" for key in ("jsdPublic", "updateAuthor", "self")),
            "author body created public _links",  # the Service Management API
        ),
        text="body",
        author="author",
        time="created.epochMillis || created.iso8601 || created",
        role="author.accountType",
        roles={"customer": "customer", "app": "bot"},
        conversation="extract(self || _links.self, '(.+)/comment/')",
        visibility_keys=("jsdPublic", "public"),
        # "visibility" restricts a comment to a role or a group.
        exclude={PRIVATE_NOTES: "visibility || properties[?key == 'sd.public.comment' && value.internal]"},
        opening="outer.reporter && outer.{body: description, author: reporter}",
    ),
    ProductFormat(
        name="Salesforce case comments",
        signatures=("CommentBody IsPublished", "CommentBody ParentId"),
        text="CommentBody",
        author="{id: CreatedById || CreatedBy.Id, name: CreatedBy.Name || CreatorName}",
        time="CreatedDate",
        role="CreatedBy.UserType",
        roles=SALESFORCE_ROLES,
        conversation="ParentId",
        visibility_keys=("IsPublished",),
        exclude={DELETED: "IsDeleted"},
        opening="{CommentBody: outer.Description, CreatedById: outer.CreatedById || outer.ContactId, "
        "CreatedBy: {Name: outer.Contact.Name || outer.SuppliedName, UserType: CreatedBy.UserType && 'Guest'}}",
    ),
    ProductFormat(
        name="Salesforce e-mail messages",
        signatures=("Incoming TextBody", "Incoming HtmlBody"),
        text="TextBody || HtmlBody",
        author="{id: FromAddress, name: FromName}",
        time="MessageDate || CreatedDate",
        role="Incoming",
        roles=_ROLES_BY_IS_INCOMING,
        conversation="ParentId || ThreadIdentifier",
        exclude={DRAFTS: "Status == '5' || Status == 'Draft'", DELETED: "IsDeleted"},
        ignored_keys=("IsExternallyVisible", "IsPrivateDraft"),  # These control who sees the mail inside Salesforce.
    ),
    ProductFormat(
        name="Salesforce conversation entries",
        signatures=("ActorType Message",),
        text="Message",
        author="{id: ActorId, name: ActorName}",
        time="EntryTime || CreatedDate",
        role="ActorType",
        roles={"enduser": "customer", "agent": "agent", "supervisor": "agent", "bot": "bot"},
        conversation="ConversationId",
        exclude={SYSTEM_MESSAGES: "ActorType == 'System' || (EntryType && EntryType != 'Text')"},
    ),
    ProductFormat(
        name="ServiceNow",  # sys_journal_field. With sysparm_display_value=all, each field is an object.
        signatures=("element value sys_created_on", "element value sys_created_by"),
        text="value.value || value",
        author="sys_created_by.value || sys_created_by",
        time="sys_created_on.value || sys_created_on",
        conversation="element_id.value || element_id",
        exclude={
            PRIVATE_NOTES: "!contains(['comments', 'additional_comments'], element.value || element)",
            SYSTEM_MESSAGES: "sys_created_by == 'system'",
        },
    ),
    ProductFormat(
        name="ServiceNow",  # a task with display values, whose `comments` is the whole journal, newest first
        signatures=("number short_description comments", "number short_description comments_and_work_notes"),
        text="entry || description.display_value || description || short_description.display_value "
        "|| short_description",
        author=f"author || {_CALLER}",
        time="time || opened_at.display_value || opened_at || '0'",
        role=f"{_CALLER} && (!author || author == {_CALLER})",
        roles={"true": "customer", "false": "agent"},
        conversation="number.value || number || outer.number.value || outer.number",
        exclude={PRIVATE_NOTES: "journal && !extract(journal, '(?i)(comment)')"},
        children="find_all(comments.display_value || comments || comments_and_work_notes.display_value "
        f"|| comments_and_work_notes, '{JOURNAL_ENTRY}')",
    ),
    ProductFormat(
        name="HubSpot",  # The prefix of an actor's id gives its type.
        signatures=("type conversationsThreadId createdAt",),
        text="text || richText",
        author="{id: senders[0].actorId || createdBy, name: senders[0].name}",
        time="createdAt",
        role="(direction != 'INCOMING' && extract(senders[0].actorId || createdBy, '^([BLS])-') && 'bot') || direction",
        roles={"incoming": "customer", "outgoing": "agent", "bot": "bot"},
        conversation="conversationsThreadId",
        exclude={PRIVATE_NOTES: "type == 'COMMENT'", SYSTEM_MESSAGES: "type != 'MESSAGE'", DELETED: "archived"},
    ),
    ProductFormat(
        name="Kayako",
        signatures=("contents original is_requester",),
        text="contents",
        author="creator",
        time="created_at",
        role="is_requester",
        roles=_ROLES_BY_IS_INCOMING,
        exclude={
            PRIVATE_NOTES: "contains(['note', 'side_conversation'], original.resource_type)",
            SYSTEM_MESSAGES: "original.resource_type == 'activity'",
        },
    ),
    ProductFormat(
        name="Dixa",
        signatures=("authorId createdAt attributes",),
        text="attributes.content.value || attributes.emailContent.content.value",
        author="{id: authorId}",
        time="createdAt",
        role="((attributes.isAutomated || attributes.isAutoReply) && 'bot') || attributes.direction",
        roles={"inbound": "customer", "outbound": "agent", "bot": "bot"},
    ),
    ProductFormat(
        name="Zammad",  # An article of the type "note" is public unless it is internal.
        signatures=("ticket_id sender internal body type_id",),
        text="body",
        author='{id: created_by_id, name: "from"}',
        time="created_at",
        role="sender",
        roles={"customer": "customer", "agent": "agent", "system": "bot"},
        conversation="ticket_id",
        exclude={PRIVATE_NOTES: "internal"},
    ),
    ProductFormat(
        name="Re:amaze",
        signatures=("body visibility origin user",),
        text="body",
        author="user",
        time="created_at",
        role='user."staff?"',
        roles={"true": "agent", "false": "customer"},
        conversation="conversation.slug",
        exclude={PRIVATE_NOTES: "visibility != '0'"},
        customer="conversation.customer || outer.author",
    ),
    ProductFormat(
        name="Olark",
        signatures=("kind nickname timestamp body",),
        text="body",
        author="nickname",
        time="timestamp",
        role="kind",
        roles={"messagetooperator": "customer", "messagetovisitor": "agent"},
        exclude={SYSTEM_MESSAGES: "!contains(['MessageToOperator', 'MessageToVisitor'], kind)"},
    ),
)
