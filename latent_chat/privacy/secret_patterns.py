"""RE2 rules for secrets, which are redacted however often they occur. All patterns are case-insensitive."""

from typing import NamedTuple

from latent_chat.privacy.entity_patterns import LETTER, MONTH_NAME


class SecretRule(NamedTuple):
    """Replaces `value` with `slot` where it stands between `prefix` and `suffix`. No pattern has a capture group.

    A match of `exemption` that starts no later than `prefix` is left as it is, in place of a negative lookahead.
    """

    slot: str
    prefix: str
    value: str
    suffix: str = ""
    exemption: str = ""


# Keys: the nouns that announce a secret.
_PASSWORD_KEY = (
    r"\b(?:pass(?:word|code)|passwd|pwd|p/?w|(?-i:PIN)(?: code| number)?|pin (?:code|number)|otp|maiden name"
    r"|(?:my|your) (?:pin|pass|token)\b|my secret\b|(?:security|secret|memorable) (?:answer|word)\b"
    r"|answer to (?:\w+ )?security question"
    r"|(?:api|licen[cs]e|secret|private|access|auth|activation|product|recovery|refresh|wi-?fi) (?:key|token)"
    r"|(?:security|verification|access|door|gate|login|one-time|2fa|backup|recovery) ?code)"
)
_NUMERIC_KEY = (  # These announce only a value with a digit.
    r"\b(?:pin|(?:cv[vc]2?|csc|cid)(?: code| number)?|security number"
    r"|(?:code|digits|numbers?) on the back(?: of \w+ card)?)"
)
_PASSPHRASE_KEY = r"\b(?:(?:pass|(?:recovery|seed|secret|backup|security) )[ -]?(?:phrase|words\b)|mnemonic)"
_LOGIN_KEY = (
    r"\b(?:user[ _-]?(?:name|id)|(?:log-?[io]n|sign-?in|screen|account) name|gamertag"
    r"|(?:log-?[io]n|sign-?in|account|member|customer|client|employee|apple) id)"
)
_POSTCODE_KEY = r"(?:\b(?:zip(?: ?code)?|post(?:al)? ?code|eircode|pincode|plz|cep)|邮编|邮政编码)"
_CHINESE_PASSWORD_KEY = "(?:密[码钥]|秘钥|口令|令牌|[验校][证验]码|安全码|pin码|cv[vc]2?码?|背面后?[三3]位数?字?)"
_CHINESE_LOGIN_KEY = "(?:[账帐]号|(?:用户|登录|[账帐]户|会员)(?:名|id)|微信号?|qq号)"
_CONFIG_WORD = "(?:pass(?:word|phrase|wd|code)|pwd|secret|token|credentials?|(?:api|secret|access|private)-?key)"
_CONFIG_COMPONENT = r"(?:_(?:pw|psk|pin|key|pass|auth|salt)|[a-z](?-i:Pass|Pin|Key))"  # only as part of an identifier
_IDENTIFIER_TAIL = r"(?:[_-]\w+|\d|(?-i:[A-Z][a-z]+))*"
_IDENTIFIER_KEY = rf"(?:{_CONFIG_WORD}|{_CONFIG_COMPONENT}|\b(?:pass|auth)|sess(?:ion)?_?id){_IDENTIFIER_TAIL}"

# Connectors: what stands between a key and its value.
_QUALIFIER = r"(?: (?:for|to|on|of)(?: [\w'’-]+){1,3}?| (?:that )?(?:i|we|you) (?:use|used|set|chose|entered|have))?"
_COPULA = r"(?:(?:, it)?(?: is| was| are| (?:will|should) be| has been|['’]s)(?: now| still)?)"
_CONNECTOR = rf"{_QUALIFIER}(?:{_COPULA}(?: ?[:：]\s*|\s)|\** ?[:：=](?:\*\* )?\s*| (?:[-–]>?|→) )"
_ASSIGNMENT = r"""(?:\\?["'”] ?[:=]>? ?| ?=>? ?)"""
_CHINESE_CONNECTOR = "(?:(?:就?是|(?:默认)?[是为]|已?经?(?:修?改|重置|设置?|换)[为成]了?)[:：]?|[:：]) ?"
_OPTIONAL_CONNECTOR = rf"(?:{_CONNECTOR}|{_ASSIGNMENT}| ?{_CHINESE_CONNECTOR}| ?)#?"

# Values. A slot starts with "[", so no value matches one and redaction is idempotent.
_QUOTED = r"""\\?["“](?:[^"”\\\n]|\\[^"\n])+\\?["”]|['‘][^'’\n]+['’]|`[^`\n]+`|「[^」\n]+」"""
_WORD_TAIL = rf"(?:[!#-Z^-~{LETTER}]*[{LETTER}#$%&*@^=])?"
_WORD = rf"""(?:["']?[{LETTER}#$%&*@^!]{_WORD_TAIL}|<[\w!#$%&*@^-]+>|\([\w!#$%&*@^-]+\))"""
_WORD_WITH_DIGIT = rf"[{LETTER}#$%&*@^!-]*\d{_WORD_TAIL}"
_PHRASE = rf"{_QUOTED}|{_WORD}(?:,? {_WORD})*?"
# A field's value ends before the next field's key, as in "password=heron&next=1".
_FIELD_VALUE = (
    rf"""{_QUOTED}|["']?[{LETTER}#$%&*@^!+/](?:[!#$%'-+\--:<-Z^-~{LETTER}]*[{LETTER}#$%*@^=])?"""
    rf"(?:[;&,]+[{LETTER}!#$%*@^]+)*"
)
_FIELD_END = r"$|[^\w=:]|:(?:\s|$)"

# Words that show that no value follows a key, as in "my password is not working".
_PREPOSITION = "in|on|at|to|from|with|of|by|about|after|before|under|between|via|through|than"
_VERB = (
    "(?:is|was|are|has|have|do|does|did|could|would|should)(?:n['’]?t)?|be|been|being|can|cannot|will|won['’]?t"
    "|fail(?:s|ed)|work(?:s|ed)|gives|gave|returns|keeps|stopped"
)
_FUNCTION_WORD = (
    f"and|but|or|so|because|if|when|while|until|since|though|then|which|that|as|for|{_PREPOSITION}|{_VERB}"
    "|i|you|we|it|they|this|what|how|not|no|never|too|very|also|just|only|all|always|already|again|twice|every|here"
    "|there|please|thanks|thank"
)
_DETERMINER = "a|an|the|my|your|our|their|his|her|its|any|something|anything|nothing|whatever"
# Participles and adverbs are recognized by their suffix, if they are in lower case: "revoked", but not "seaweed".
_PARTICIPLE = r"(?-i:[a-z]{2,}(?:[^ber\W]|[aeiour]r)ed)"
_ADVERB = "(?-i:[a-z]+(?:al|ful|[cn]t|te|ari|ab|ous)ly)"
_PREDICATE = (
    f"{_PARTICIPLE}|{_ADVERB}|wrong|incorrect|invalid|valid|expiring|missing|sent|hidden|shown|forgotten|lost|stolen"
    "|found|kept|taken|stuck|working|failing|showing|case|different|successful|(?:un)?available|important|essential"
    "|confidential|optional|mandatory|permanent|unique|numeric|used|set|reset"
)
_AMBIGUOUS_PREDICATE = (
    "correct|right|fine|good|ok|okay|safe|secure|private|personal|strong|weak|long|short|simple|easy|down|broken|gone"
    "|slow|empty|blank|ready|mine|yours|now|still"
)
_PUNCTUATION = r"""[.,;:!?)"'”’]*(?:$|\n)|[.,;:!?)"'”’]+ | [^\w#$%&*@^]|[^ -~]"""
_VALUE_END = rf"{_PUNCTUATION}| (?:{_FUNCTION_WORD}|{_DETERMINER}|today|now)\b"
_CLAUSE_END = (
    r"[.;!?)]*(?:$|\n)|[.;!?)]+ |,? (?:but|because|please|fails|failed|(?:does|is)(?: not|n['’]?t))\b|, can\b"
    rf"|,? (?:and|so|if) (?:i|it|you|we|my|your|now|the \w+ (?:{_VERB}))\b|,? [^\w]|[^ -~]"
)
_QUANTITY = r"(?:\d\d?(?:-\d\d?| to \d\d?)?|four|six|eight)[ -](?:char|digit|letter|word|time|min|hour|day|week|month)"
_NON_VALUE = (
    rf"(?:{_PREDICATE}|{_FUNCTION_WORD})(?:['’]\w+)?(?:{_PUNCTUATION}| |-(?:in)?sensitive)"
    rf"|(?:{_AMBIGUOUS_PREDICATE})(?:{_VALUE_END}| enough)"
    rf"|(?-i:[a-z]+er than|[a-z]+(?:ing|[ai]ble) (?:{_PREPOSITION}|{_DETERMINER}))\b"
    rf"|\[\w+\]|https?://|www\.|{_QUANTITY}"
)
_DESCRIPTION = rf"(?:{_DETERMINER})(?: [\w'’-]+){{0,2}}(?:{_VALUE_END})"  # "the same as before"
# A passphrase may begin with any word, so only a complete predicate shows that none follows.
_NON_PHRASE = (
    rf"(?:(?:{_FUNCTION_WORD}|{_ADVERB}) )?(?:{_PREDICATE}|{_AMBIGUOUS_PREDICATE})(?:{_VALUE_END}|[ -]sensitive)"
    rf"|(?:not|being|what|at least|an? \w+ (?:of|that)|the (?:same|one))\b|\[\w+\]|{_QUANTITY}"
)
_NON_WORD_VALUE = rf"{_NON_VALUE}|(?:{_DETERMINER})(?:{_PUNCTUATION}| )"
# A key inside a link, as in "example.com/reset-password", announces nothing. One rule covers a query's credentials.
_LINK_QUERY = r"\?[\w-]+=[\w=&%/.+-]*"
_LINK_PATH = rf"\.[a-z]+/[\w/.-]+|{_LINK_QUERY}"
_INSTRUCTION = r"\b(?:reset|change|update|recover|forgot|forgotten|create|choose|find)(?:t?ing)? (?:\w+ ){1,2}\w+:"

_LOGIN_PREFIX = (
    rf"{_LOGIN_KEY}(?:{_ASSIGNMENT}|{_CONNECTOR})"
    r"|\b(?:(?:my|your|his|her|our|their|the)(?: \w+)? log-?[io]n|my (?:id|handle))"
    rf"{_CONNECTOR}|(?:\b|_)(?:log[io]n|user|uid)(?:{_ASSIGNMENT}|: ?)|(?:^|\n)account: ?"
    rf"|\b(?:log|logg\w+|sign\w*) in as "
)
_CREDENTIALS_PREFIX = rf"(?:\bcredentials|\blogin details|(?:{_LOGIN_KEY}|\blogin)(?: and | ?/ ?)password)(?: are:?|:) "
_BARE_LOGIN_PREFIX = rf"(?:{_LOGIN_KEY}|\blog-?in|\buser):? "
_PASSWORD_PREFIX = rf"{_PASSWORD_KEY}{_CONNECTOR}"
_PASSPHRASE_PREFIX = rf"{_PASSPHRASE_KEY}{_CONNECTOR}"
_CHANGE = r"\b(?:set|reset|changed?|updated?)"
_USE = r"\b(?:use[ds]?|using|enter|entered|typed?|try|tried|with|under|and)(?: the| this)?"
_IMPLICIT_PASSWORD_PREFIX = (
    rf"(?:{_USE}(?: temporary| default| new| guest)? {_PASSWORD_KEY}|(?:^|\n)pwd?|\[username\],? {_PASSWORD_KEY}"
    r"|\[password\],? (?:and |but )?(?:the|my) new one is"
    rf"|{_PASSWORD_KEY}{_QUALIFIER}{_COPULA} {_CHANGE} to|{_CHANGE} (?:\w+ ){{1,2}}{_PASSWORD_KEY} (?:to|as)):? "
)
_IMPLICIT_PASSPHRASE_PREFIX = rf"(?:{_USE}|(?:^|\n)(?:the|my)) {_PASSPHRASE_KEY} "
_IMPLICIT_LOGIN_PREFIX = rf"(?:{_USE} {_LOGIN_KEY}|{_LOGIN_KEY}{_COPULA} {_CHANGE} to) "
# The nouns that form a compound with a key, and the words that follow one in an instruction.
_NOT_IMPLICIT_VALUE = (
    "(?:reset|recovery|manager|generator|field|box|link|page|form|option|button|screen|prompt|hint|change|protection"
    "|policy|search|combination|detail|setting|requirement|info|login|match|work)s?|below|above|first|instead|once|continue"
    "|proceed|given|handy|usual|normal|soon|well|often|many|much|guest|admin|administrator"
)
_NON_IMPLICIT_VALUE = rf"{_NON_WORD_VALUE}|(?:{_NOT_IMPLICIT_VALUE})(?:{_PUNCTUATION}| )"
_SENTENCE_START = r"(?:^|\n|[.,!?] )"
_NON_SUBJECT = rf"{_SENTENCE_START}(?:{_FUNCTION_WORD}|where|why|neither|nor|problem|issue|thing|below) is"

_SHAPE_START = r"^|[^\w/+-]"  # A shape inside a link's path, a code or a phone number belongs to that entity.
_CARD_SEPARATOR = " ?[.-]? ?"
_CARD = (
    rf"[1-9]\d{{3}}(?:{_CARD_SEPARATOR}\d{{4}}){{2}}{_CARD_SEPARATOR}\d{{2,7}}(?: \d{{3}}|x)?\b"
    rf"|3\d{{3}}{_CARD_SEPARATOR}\d{{6}}{_CARD_SEPARATOR}\d{{4,5}}\b"
)
_EXPIRY_KEY = r"\bexp(?:iry|ires?|ired|iring|iration)?\.?(?:[ _]?date)?"
_EXPIRY_CONNECTOR = r"""(?: is| on| in)?(?: \(mm/y+\))?[\s.,:：;|("'=]*"""
_IBAN = r"\b[a-z]{2}\d\d(?: ?[a-z]{4}(?: ?\d{4}){2,}|(?: \d{4}){3,}|\d{14,})(?: ?[a-z]?\d{1,3})?\b"
_HEXTET = r"[\da-f]{1,4}"
_HEXTETS = f"{_HEXTET}(?::{_HEXTET})*"
_API_KEY_PREFIX = r"(?:[sr]k|gh[pousr]|github_pat|glpat|hf|xox[abp])[-_]|AKIA|AIza|SG\."

SECRET_RULES = (
    SecretRule(
        "[number]",
        _SHAPE_START,
        rf"\d{{3}}-\d\d-\d{{4}}\b|{_IBAN}"  # a US social security number or a bank account
        r"|(?-i:[A-Z]{2}(?: \d\d){3} [A-D]\b)",  # a UK national insurance number
    ),
    SecretRule("[card]", _SHAPE_START, _CARD, exemption=_LINK_QUERY),
    SecretRule(
        "[date]",
        rf"(?:(?:\[card\]|\bcard)(?:,? [a-z]+){{0,3}}|{_EXPIRY_KEY}|\b(?:valid|good) (?:thru|through|until|till|to)"
        rf"|有效期[是为至到]?){_EXPIRY_CONNECTOR}",
        r"(?:0?[1-9]|1[0-2]) ?[/-] ?(?:20)?\d\d(?:[ ,|]+\d{3}\b)?",  # a card's expiry, and a CVV directly after it
        r"$|[^\d/-]",
        exemption=r"\b(?:offer|sale|promotion|discount|coupon|voucher|plan|trial|warranty)s? (?:is |are )?\w+",
    ),
    SecretRule(
        "[date]",
        r"(?:\bexp\.?|\bexpiry|\bexpiration|(?:\bcard|\[card\],?)(?: \w+){0,2} expir\w+|\[card\]"
        r"|\b(?:valid|good) thru|有效期[是为]?)"
        rf"(?:[ _]?date)?{_EXPIRY_CONNECTOR}",
        rf"{MONTH_NAME},? (?:of )?(?:20|['’])?[2-4]\d\b|[01]\d[ .]?(?:20)?[2-4]\d\b|20[2-4]\d[/-][01]\d\b(?:[/-]\d\d)?",
    ),
    SecretRule("[date]", rf"exp\w*?[_ ]?(?:month|year)(?:{_ASSIGNMENT}|: ?)", r"""\d+|"\d+"|'\d+'"""),
    SecretRule("[password]", r"\[card\](?:,? [a-z]+){0,2}[\s,|:]*\[date\][\s,|]+(?:code:? )?", r"\d{3,4}\b"),
    SecretRule("[mac]", r"\b", r"(?:[\da-f]{2}[:-]){5,7}[\da-f]{2}|(?:[\da-f]{4}\.){2}[\da-f]{4}", _FIELD_END),
    SecretRule("[mac]", rf"\bmac(?: address|地址)?{_OPTIONAL_CONNECTOR}", r"(?:[\da-f]{2} ?){5}[\da-f]{2}\b"),
    SecretRule(
        "[ip]",
        "",
        rf"(?:\b(?:{_HEXTET}:){{7}}{_HEXTET}\b|\b{_HEXTETS}::(?:{_HEXTETS}\b|\B)|\B::{_HEXTETS}\b)"
        r"(?:(?:\.\d+){3})?(?:%\w+|/\d+)?",  # an embedded IPv4 address, and a zone or a prefix length
    ),
    SecretRule(
        "[password]",
        _SHAPE_START,
        rf"(?-i:(?:{_API_KEY_PREFIX})[\w-]{{16,}}(?:\.[\w-]{{16,}})?|eyJ[\w-]{{8,}}\.[\w.-]+\w"  # API keys, JWT
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)"
        r"|(?:\w+[_-])*[a-z\d]{24}[\w-]*",  # any long run that is neither in a link nor made of words
        exemption=_LINK_QUERY + r"|\W?(?-i:(?:[A-Z]?[a-z]{2,}){6,})\b",
    ),
    SecretRule(
        "[password]",
        rf"://[\w.-]+:|<\w*{_CONFIG_WORD}>|[?&](?:[\w-]*(?:{_CONFIG_WORD}|api_key)|pass|pin|pw)=",
        r"[^\s/@<&\[]+",
        r"[@<&]|\s|$",
    ),
    SecretRule(
        "[username]",
        _CREDENTIALS_PREFIX,
        rf"{_QUOTED}|[{LETTER}][{LETTER}.@+-]*\w",
        exemption=f"{_CREDENTIALS_PREFIX}(?:{_NON_WORD_VALUE})",
    ),
    SecretRule(
        "[password]",
        rf"{_CREDENTIALS_PREFIX}\[username\](?: ?[/:] ?| and |, )",
        f"{_QUOTED}|{_WORD}",
        exemption=rf"{_CREDENTIALS_PREFIX}\[username\](?: and |, )(?:{_NON_WORD_VALUE}|pass)",
    ),
    SecretRule(
        "[username]",
        _LOGIN_PREFIX,
        _FIELD_VALUE,
        _FIELD_END,
        exemption=rf"(?:{_LOGIN_PREFIX})(?:{_NON_WORD_VALUE})|\w+ in as (?:{_NON_IMPLICIT_VALUE}|long )"
        rf"|{_LINK_PATH}|{_INSTRUCTION}",
    ),
    SecretRule(
        "[password]",
        rf"""authorization["']?: ?["']?(?:bearer|basic|token) |\B--[\w-]*?{_CONFIG_WORD} |\bcurl\b.* (?:-u|--user) """
        rf"|\bmysql\b.* -p|(?:{_IDENTIFIER_KEY}|{_PASSWORD_KEY}|{_NUMERIC_KEY}){_ASSIGNMENT}"
        rf"""|{_CONFIG_WORD}(?:["'] value=|:)|(?:(?:_\w*?|[a-z]){_CONFIG_WORD}|{_CONFIG_COMPONENT}|api-?key"""
        rf"|\b(?:secret|token|pass)){_IDENTIFIER_TAIL}: ?|\(['\"]\w*{_CONFIG_WORD}['\"], ?",
        _FIELD_VALUE,
        _FIELD_END,
        exemption=rf"\b(?:secret|token|pass): (?:{_NON_WORD_VALUE})|\b(?:the|a) (?:secret|pass): "
        rf"|\w+:\*\* |{_LINK_QUERY}",
    ),
    # A login and a password in sequence need no connector: "user heron, password lamp", "login: heron / lamp".
    SecretRule(
        "[username]",
        _BARE_LOGIN_PREFIX,
        f"{_QUOTED}|{_WORD}",
        r",? (?:and (?:the )?)?pass(?:word)?[: ]",
        exemption=rf"{_BARE_LOGIN_PREFIX}(?:{_NON_WORD_VALUE}|(?:e-?mail|name|id)\b)",
    ),
    SecretRule(
        "[username]",
        _IMPLICIT_LOGIN_PREFIX,
        f"{_QUOTED}|{_WORD}",
        _VALUE_END,
        exemption=f"{_IMPLICIT_LOGIN_PREFIX}(?:{_NON_IMPLICIT_VALUE})",
    ),
    SecretRule("[password]", r"\[username\](?: / |,? (?:and )?pass:? )", f"{_QUOTED}|{_WORD}"),
    # The value may precede its key: "heron is my password".
    *(
        SecretRule(slot, _SENTENCE_START, f"{_QUOTED}|{_WORD}", rf" is (?:my|the|your) {key}\b", _NON_SUBJECT)
        for slot, key in (("[username]", f"(?:{_LOGIN_KEY}|login)"), ("[password]", _PASSWORD_KEY))
    ),
    # A value in quotes or with a digit needs no connector, and ends by itself.
    SecretRule(
        "[password]",
        rf"(?:{_PASSWORD_KEY}|{_NUMERIC_KEY})(?:{_CONNECTOR}|{_COPULA} {_CHANGE} to |\s)"
        r"|\b(?:log|sign) ?in (?:with|using) \w+ ?/ ?",
        rf"{_QUOTED}|\d+(?:(?:[ -]| or )\d+)+\b|{_WORD_WITH_DIGIT}",
        exemption=rf"(?:{_PASSWORD_KEY}|{_NUMERIC_KEY})(?:{_CONNECTOR}|\s)(?:{_QUANTITY}|\d[.,:?)]?(?:$|\n| \D))"
        rf"|{_LINK_PATH}",
    ),
    SecretRule("[password]", r"\b(?:my|your|the) code is:? ", r"\d{4,}\b"),
    # Any other is one word before a function word, or else a phrase that fills its clause.
    SecretRule(
        "[password]",
        _PASSWORD_PREFIX,
        _WORD,
        _VALUE_END,
        exemption=f"{_PASSWORD_PREFIX}(?:{_NON_WORD_VALUE})|{_LINK_PATH}|{_INSTRUCTION}",
    ),
    SecretRule(
        "[password]",
        rf"{_PASSWORD_PREFIX}|{_PASSPHRASE_PREFIX}",
        _PHRASE,
        _CLAUSE_END,
        exemption=rf"{_PASSWORD_PREFIX}(?:{_NON_VALUE}|{_DESCRIPTION})|{_LINK_PATH}|{_INSTRUCTION}"
        rf"|{_PASSPHRASE_PREFIX}(?:{_NON_PHRASE})",
    ),
    SecretRule(
        "[password]",
        _IMPLICIT_PASSPHRASE_PREFIX,
        _PHRASE,
        _CLAUSE_END,
        exemption=f"{_IMPLICIT_PASSPHRASE_PREFIX}(?:{_NON_IMPLICIT_VALUE})",
    ),
    SecretRule(
        "[password]",
        _IMPLICIT_PASSWORD_PREFIX,
        f"{_QUOTED}|{_WORD}",
        _VALUE_END,
        exemption=f"{_IMPLICIT_PASSWORD_PREFIX}(?:{_NON_IMPLICIT_VALUE})",
    ),
    SecretRule(
        "[password]",
        f"{_CHINESE_PASSWORD_KEY} ?(?:{_CHINESE_CONNECTOR})?",
        rf"{_QUOTED}|[\w#$%&*@^]{{2}}{_WORD}(?: [a-z]+\b)*",
        exemption=r"cv[vc]2?(?:[\w -]|: )",
    ),
    SecretRule(
        "[password]",
        f"(?:密码|口令){_CHINESE_CONNECTOR}",
        r"[^\P{Han}什多啥几哪怎不否错对的了你您我由必空]\p{Han}*",
        exemption=r"密码是\p{Han}+的(?:\P{Han}|$)|(?:重置|修改|更改|找回|忘记)密码[:：]",  # no value follows
    ),
    SecretRule(
        "[username]", f"{_CHINESE_LOGIN_KEY} ?(?:{_CHINESE_CONNECTOR})?", rf"\w{{3}}{_WORD}", exemption=_LINK_PATH
    ),
    SecretRule(
        "[number]",
        r"(?:\b(?:card|account|order) (?:number|no\.?)|\baccount|\bend(?:ing|s)(?: in| with)|\bending|\bdigits"
        rf"|\blast (?:four|4)|\bsort code|[*x•]{{4}}[ -]?|卡号|尾号){_OPTIONAL_CONNECTOR}",
        r"[a-z]{0,3}\d{4,}(?:[ -]\d{2,}\b|\w)*|\d\d-\d\d-\d\d\b",
        exemption=rf"{_LINK_PATH}|\bends in 20[2-4]\d\b",
    ),
    SecretRule(
        "[address]",
        f"{_POSTCODE_KEY}{_OPTIONAL_CONNECTOR}",
        r"[a-z]{1,2}\d[a-z\d]? ?\d[a-z][a-z\d]\b|[a-z]\d[\dw] ?[a-z][a-z\d]{3}\b|\d\d-\d{3}\b"
        r"|\d{3,}(?:[ -]\d+|(?-i: ?[A-Z]{2}))?\b",
        exemption=rf"\bour {_POSTCODE_KEY}|{_LINK_PATH}",
    ),
)
"""In order of application."""

SECRET_TRIGGER = (
    rf"{_PASSWORD_KEY}|{_NUMERIC_KEY}|{_PASSPHRASE_KEY}|{_LOGIN_KEY}|{_POSTCODE_KEY}|{_IDENTIFIER_KEY}"
    rf"|{_CHINESE_PASSWORD_KEY}|{_CHINESE_LOGIN_KEY}|log-?[io]n|user|uid| in as |my (?:id|handle)|account:"
    r"|in (?:with|using) \w+ ?/|curl|mysql|\bmac|month\W+\d|year\W+\d"
    rf"|\d ?[/.-]? ?\d\d|exp.*\d\d|\d\d \d\d|:\w*:|:\S+@|-\w\w-\w\w-|\.\w{{4}}\.|\w{{24}}|{_API_KEY_PREFIX}|eyJ|-----"
)
"""Every match of a rule contains a match of this pattern. A rule with a new key must add it here."""
