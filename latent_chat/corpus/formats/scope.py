"""What the objects that enclose a list of messages, such as a ticket, say about its participants."""

import re
from collections import ChainMap
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from latent_chat.corpus.speakers import Message, get_role_side
from latent_chat.files.encoding import normalize_text

_FIELD = "s?(?:user)?(?:id|name|email)?"
# The keys that hold people, their role, and whether they take part in the conversation
_PEOPLE_KEYS = (
    (re.compile("users|members|people"), "", False),  # These may list everyone in the account.
    (re.compile("submitter|recipient|owner|creator|participants|collaborators"), "", True),
    (re.compile(f"(?:assignee|assignedto|agent|operator|responder|teammate){_FIELD}"), "agent", True),
    (re.compile(f"(?:primary)?(?:requester|customer|contact|reporter|visitor|caller){_FIELD}"), "customer", True),
)
_TICKET_KEYS = ("ticket", "case", "issue", "request")  # These describe the ticket of a list of messages beside them.
_MAX_PARTICIPANT_COUNT = 100
_ID_KEYS = ("id", "accountid", "userid", "uid", "email", "emailaddress", "handle", "address")
_NAME_KEYS = ("displayname", "fullname", "realname", "name", "nickname", "username", "n")
_ROLE_CODES = {"v": "visitor", "a": "agent", "s": "bot"}  # tawk.to abbreviates "type" and "name" to "t" and "n".
_IDENTIFIER = re.compile(r"\S*[\d@]\S*")


class Person(NamedTuple):
    """An author or a participant. `names` starts with the name to show."""

    id: str = ""
    names: tuple[str, ...] = ()
    role: str = ""

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""


@lru_cache(maxsize=4096)
def _normalize_key(key: str) -> str:
    return key.lower().replace("_", "")


def parse_person(value: Any) -> Person:
    """Converts a name, an id or an object with the usual keys for these."""
    if not isinstance(value, dict):
        label = "" if isinstance(value, list | bool | None) else normalize_text(str(value))
        return Person(label) if not label or _IDENTIFIER.fullmatch(label) else Person(names=(label,))
    profile = value["profile"] if isinstance(value.get("profile"), dict) else {}  # Slack
    fields = {
        _normalize_key(key): normalize_text(str(field))
        for key, field in (profile | value).items()
        if not isinstance(field, dict | list | None)
    }
    if not fields and len(value) == 1:  # a wrapper such as {"user": {...}}
        return parse_person(*value.values())
    full_name = " ".join(filter(None, map(fields.get, ("firstname", "first", "lastname", "last"))))
    names = tuple(dict.fromkeys(filter(None, (full_name, *map(fields.get, _NAME_KEYS)))))
    is_bot = "True" in (fields.get("isbot"), fields.get("bot"))
    role = "bot" if is_bot else fields.get("role") or fields.get("type") or _ROLE_CODES.get(fields.get("t", ""), "")
    return Person(next(filter(None, map(fields.get, _ID_KEYS)), ""), names, role)


class Scope(NamedTuple):
    """The state that a value inherits from the objects around it.

    Attributes:
        split: The split that the file or an enclosing key gives.
        outer: The members of the enclosing objects. An inner one hides an outer one with the same key.
        people: Participants by id and by name.
        names: The names of the participants.
        customer: The id or the name of the requester, customer or contact.
    """

    split: str | None
    outer: ChainMap[str, Any]
    people: ChainMap[str, Person]
    names: tuple[str, ...] = ()
    customer: str = ""

    def enter(self, record: dict[str, Any]) -> "Scope":
        """Returns the scope of the members of `record`."""
        scope = self
        for key in _TICKET_KEYS:
            if isinstance(ticket := record.get(key), dict):
                scope = scope.enter(ticket)
        scope = scope._replace(outer=scope.outer.new_child(record))
        for key, role, is_participant in _find_people_keys(tuple(record)):
            value = record[key]
            if isinstance(value, dict) and isinstance(value.get(key), list):  # Intercom: {"contacts": [...]}
                value = value[key]
            scope = scope.add_people(value if isinstance(value, list) else [value], role, is_participant)
        return scope

    def add_people(self, values: list[Any], role: str = "", is_participant: bool = True) -> "Scope":
        """Returns a scope that also knows these people. `role` overrides their own: a requester may be an agent."""
        people, names, customer = self.people.new_child(), self.names, self.customer
        for person in map(parse_person, values):
            recorded = people.get(person.id, Person())
            is_customer = "customer" in (role, recorded.role)
            merged_role = "customer" if is_customer else role or recorded.role or person.role
            person = Person(person.id, person.names or recorded.names, merged_role)
            people.update(dict.fromkeys(filter(None, (person.id, person.name)), person))
            if is_participant and len(values) <= _MAX_PARTICIPANT_COUNT:
                names += person.names
            if role == "customer" and len(values) == 1:
                customer = person.id or customer or person.name
        return Scope(self.split, self.outer, people, names, customer)

    def complete_messages(self, messages: list[Message], customer_ids: Collection[str] = ()) -> list[Message]:
        """Adds names, roles and the customer to the messages of one list.

        An author without a role has that of the participant with the same id or name, or is a customer if in
        `customer_ids`. If that identifies a customer, the remaining authors are agents.
        """
        if len(self.people.maps) == 1:
            return messages
        authors = [
            self.people.get(message.speaker_id) or self.people.get(message.speaker, Person()) for message in messages
        ]
        roles = [
            next(filter(get_role_side, (message.role, author.role)), message.role)
            or ("customer" if message.speaker_id in customer_ids else "")
            for message, author in zip(messages, authors, strict=True)
        ]
        default_role = "agent" if "user" in map(get_role_side, roles) else ""
        return [
            message._replace(
                speaker=message.speaker or author.name,
                role=role or default_role,
                names=(*message.names, *author.names, *self.names),
                customer=message.customer or self.customer,
            )
            for message, author, role in zip(messages, authors, roles, strict=True)
        ]


@lru_cache(maxsize=256)
def _find_people_keys(keys: tuple[str, ...]) -> list[tuple[str, str, bool]]:
    """Returns each key that holds people, their role, and whether they take part in the conversation."""
    return [
        (key, role, is_participant)
        for pattern, role, is_participant in _PEOPLE_KEYS
        for key in keys
        if pattern.fullmatch(_normalize_key(key))
    ]
