"""The description of a product's message records."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True, eq=False)
class ProductFormat:
    """Where a product stores the fields of a message.

    A format is recognized by the keys of the message record, so it applies in any container: an API page, a ticket,
    JSON Lines or Parquet. The attributes from `text` to `children`, except for `roles`, are JMESPath expressions on
    that record. In them, numbers are strings, and `outer` has the keys of the enclosing objects, such as the
    ticket. The function `extract(text, pattern)` returns the first group of a regular expression's match, or
    null, and `find_all(text, pattern)` returns the named groups of every match.

    Attributes:
        name: The product's name.
        signatures: Alternative sets of space-separated keys. A record that has every key of one set is a message.
        text: The text, or a rich-text tree.
        author: The author: a name, an id, or an object with the usual keys for these.
        time: The time at which the message was sent.
        role: A value that is looked up in `roles`.
        roles: Maps values, in lower case, to "customer", "agent" or "bot". The role is inferred for other values.
        conversation: The conversation's id. The default is one conversation for each list of messages.
        id: The message's id, if `parent` is given.
        parent: The id of the message that this one answers, if it is not the previous one.
        exclude: Maps a reason to the condition under which the record is not a turn.
        customer: The customer, like `author`. The default is the requester, customer or contact of `outer`.
        other_customers: A list of the ids of further authors who are not agents, unless their role says so.
        opening: The first message in the shape of a message record, if only `outer` has it.
        children: A list of further message records inside this one.
        visibility_keys: Keys with a value such as true or "all". A value that is not understood stops the read.
        ignored_keys: Keys whose names suggest visibility but that do not mark private notes.
        convert_text: Undoes the product's own encoding or markup in texts and names.
    """

    name: str
    signatures: tuple[str, ...]
    text: str
    author: str
    time: str = ""
    role: str = ""
    roles: Mapping[str, str] = field(default_factory=dict)
    conversation: str = ""
    id: str = ""
    parent: str = ""
    exclude: Mapping[str, str] = field(default_factory=dict)
    customer: str = ""
    other_customers: str = ""
    opening: str = ""
    children: str = ""
    visibility_keys: tuple[str, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    convert_text: Callable[[str], str] = str

    def get_described_keys(self) -> set[str]:
        """Returns the keys of a message record that this description accounts for."""
        expressions = [self.text, self.author, self.time, self.role, self.conversation, self.id, self.parent]
        code = re.sub(r"'[^']*'", "", " ".join([*expressions, *self.exclude.values()]))
        return {*re.findall(r"(?<![\w.])\w+", code), *self.visibility_keys, *self.ignored_keys, "outer"}
