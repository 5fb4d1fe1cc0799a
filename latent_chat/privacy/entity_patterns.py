"""RE2 patterns of entities: spans that are one token, and that a slot replaces unless they are company facts.

The patterns are case-insensitive and need no context, so they also classify a form on its own. Some allow spaces
around punctuation, as pre-tokenized corpora have them.
"""

LETTER = r"\w\x{c0}-\x{52f}"
"""The content of a character class: word characters of the Latin, Greek and Cyrillic scripts."""

_TOP_LEVEL_DOMAIN = (
    "(?:com|org|net|edu|gov|info|biz|io|ai|co|cc|tv|fm|ly|gg|app|dev|xyz|example|shop|store|site|online|cloud|tech"
    r"|cn|hk|tw|jp|kr|sg|uk|eu|de|fr|nl|es|ch|pl|cz|se|dk|fi|ru|ca|br|mx|au|nz)\b"
)
_MAILBOX = rf"[{LETTER}][{LETTER}.%+'-]*"
_EMAIL = (
    rf"{_MAILBOX}@[{LETTER}-]+(?:\.[{LETTER}-]+)*"
    rf"|(?:(?:\w+ [._-] )*{_MAILBOX} @ |{_MAILBOX} ?[(\[]at[)\]] ?|{_MAILBOX}@ )"
    rf"[\w-]+(?:(?: \. |\.| ?[(\[]dot[)\]] ?)(?:\w+\.)*{_TOP_LEVEL_DOMAIN})+"
    rf"|[\w.]+ at \w+ dot {_TOP_LEVEL_DOMAIN}"
)

# Brackets are balanced, and sentence punctuation at the end is not part of the link.
_BRACKETED = r"\([\w.-]+\)|\[\w*\]|\{\w+\}"
_URL_TAIL = rf"(?:[{LETTER}.~:/?#@!$&'*+,;=%|-]|{_BRACKETED})*(?:[{LETTER}/=-]|{_BRACKETED})"
_LINK = (
    rf"\b(?:[a-z]+://|www\.){_URL_TAIL}"
    r"|\b(?:https? : / / |www \. )\w+(?: [./-] \w+)*"
    rf"|\b(?:[a-z\d-]+\.)+[a-z]{{2,}}/{_URL_TAIL}"
    rf"|\b(?:[a-z\d-]+\.)+(?:{_TOP_LEVEL_DOMAIN}|(?-i:me|in|us|it)\b)(?:[/?:#]{_URL_TAIL}|/)?"
    r"|(?-i:\b(?:[a-z][a-z\d-]+\.){2,}[a-z]{2,}\b)|\b[\w-]+\.(?:exe|dmg|apk|zip|pdf|txt|csv|xml|json|js|log)\b"
    r"|\w+ \. (?:com|org)\b"
)

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = rf"\b{_OCTET}(?:\.{_OCTET}){{3}}\b(?:[:/]{_URL_TAIL})?"

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_ORDINAL_DAY = rf"{_DAY}(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
MONTH_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE = (
    rf"\b(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}(?:T\d\d(?::\d\d)+Z?)?|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|(?:{MONTH_NAME}\.? {_ORDINAL_DAY}|{_ORDINAL_DAY} (?:of )?{MONTH_NAME})(?:,? {_YEAR})?"
    rf"|{_DAY}-{MONTH_NAME}-\d{{2,4}}|{_DAY}(?:st|nd|rd|th)[-–]{_ORDINAL_DAY})\b"
    rf"|\b(?:{_YEAR}年)?{_DAY}月{_DAY}[日号]|\b{_YEAR}年{_DAY}月"
)
_SHORT_DATE = rf"\b(?:{_DAY}-{_DAY}-\d\d|[0-3]\d/(?:{_YEAR}|\d\d))\b"

_RANGE_DASH = " ?[-–—~～] ?"
_HOUR = r"(?:2[0-4]|[01]?\d)"
_MERIDIEM = r" ?[ap](?:\.m\.|\.?m\b)"
_CLOCK_TIME = rf"{_HOUR}(?:(?:[:：.][0-5]\d)?{_MERIDIEM}|(?:[:：][0-5]\d){{1,2}}\b)"
_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_TIME = (
    rf"\b(?:(?:{_CLOCK_TIME}|{_HOUR}){_RANGE_DASH})?{_CLOCK_TIME}|\b{_WEEKDAY}[-–]{_WEEKDAY}\b"
    rf"|\b{_HOUR}\.[0-5][05][-–]{_HOUR}\.[0-5][05]\b"
)

_NUMERAL = r"\d+(?:[.,]\d+)*"
_CURRENCY_SIGN = "[$€£¥￥₹₩₽]"
_CURRENCY_CODE = "(?:USD|EUR|GBP|CAD|AUD|CHF|JPY|CNY|RMB|INR)"
_PRICE = (
    rf"(?:(?-i:\b[A-Z]{{1,2}})\$|{_CURRENCY_SIGN}|\b{_CURRENCY_CODE} ?){_NUMERAL}"
    rf"(?:[-–]{_CURRENCY_SIGN}?{_NUMERAL})?(?:[km]\b)?"
    rf"|\b{_NUMERAL}(?:[-–~～]{_NUMERAL})?(?:{_CURRENCY_SIGN}\B| ?(?:€\B|[美欧日港]?元|{_CURRENCY_CODE}\b))"
)
_GROUPED_AMOUNT = r"\b\d{1,3}(?:,\d{3})+(?:\.\d+)?\b"
_AMOUNT = rf"\b(?:\d+(?:[.,]\d+)+(?:[-–]{_NUMERAL})?|\d+(?:–{_NUMERAL}|-\d+(?:[.,]\d+)+))[a-z]*"

_STREET = "(?:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|terrace|crescent|parkway|highway|alley|plaza)"
# These are also common words, so they count only after a capitalized name.
_AMBIGUOUS_STREET = (
    "(?:Drive|Dr|Court|Ct|Way|Place|Close|Square|Circle|Row|Gardens|Grove|Walk|Trail|Hill|Park|Loop|Mews)"
)
_STREET_WORD = rf"[{LETTER}][{LETTER}'’-]*"
# Function words end a Chinese place name, so that the sentence around an address stays.
_PLACE_CHARACTER = r"[^\P{Han}是在到的于为址往寄住至去我你您请了]"
_ADDRESS = (
    rf"\b\d{{1,5}}[a-z]?,? (?:{_STREET_WORD} {_STREET}"
    rf"|(?-i:(?:[NSEW]\. |(?:[A-Z]|\d+[a-z])[{LETTER}'’-]* ){{1,3}})(?:{_STREET}|(?-i:{_AMBIGUOUS_STREET})))\b"
    rf"|\b\d{{2,5}} (?:{_STREET_WORD} [a-z]{{4,}} {_STREET}|[a-z]{{3,}} (?:drive|court|way|place|square))\b"
    r"|\bp\.? ?o\.? box \d+|\b(?:apt\.?|apartment|suite|(?-i:Flat)) #?\d+[a-z]?\b"
    rf"|{_PLACE_CHARACTER}+(?:路|街|道|巷|弄|胡同|小区)[甲乙]? ?(?:\d+|[一二三四五六七八九十百]+) ?[号弄栋幢]楼?"
    r"(?: ?\d+ ?(?:号楼?|单元|[栋幢层楼室])?)*"
    rf"|{_PLACE_CHARACTER}*\d+ ?(?:栋|幢|号楼|单元)(?: ?\d+ ?(?:号|单元|[层楼室])?)+"
    rf"|[{LETTER}-]+(?:stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|straat|laan) \d{{1,4}}[a-z]?\b"
    rf"|\b\d{{1,4}},? (?:rue|impasse|chemin)(?: (?:de|du|des|la))* {_STREET_WORD}"
)
_POSTCODE = (
    r"\b(?:[a-z]{1,2}\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}"  # United Kingdom
    r"|[a-z]\d[a-z] \d[a-z]\d"  # Canada
    r"|(?-i:[1-9]\d{3} ?[A-Z]{2} [A-Z][a-z]{3,})"  # Netherlands, with the town
    r"|(?-i:(?:\d\d-\d{3}|\d{3} \d\d) [A-Z][a-z]{4,})"  # Poland and Sweden, with the town
    r"|(?-i:[A-Z]{2} \d{5}(?:-\d{4})?|(?:NSW|VIC|QLD|TAS|ACT|WA|SA) \d{4}))\b"  # United States and Australia
)

_CODE_TAIL = r"\w*(?:[-_/]\w+|\.\d\w*)*"
_DIGIT_SEPARATOR = r"[./_\p{Pd}]"
_SPACED_DIGIT = rf"(?:{_DIGIT_SEPARATOR}| (?:[-.] )?)?\d"
_NUMBER = (
    rf"(?:\+ ?)?(?:(?:\b\d{{1,3}}[ -]?)?\( ?\+?\d{{1,4}} ?\)[ -]{{0,3}}\d(?:{_SPACED_DIGIT}){{3,}}\d\b"  # area code
    rf"|\b(?:\d{{1,4}} ){{0,2}}\w*\d(?:{_DIGIT_SEPARATOR}?\d){{6,}}{_CODE_TAIL}"
    rf"|\b\d(?:{_SPACED_DIGIT}){{5,}}\d\b|\b\d(?: \d){{6,}}\b)"
    rf"|\b1-8\d\d-\w{_CODE_TAIL}|#\d{{4,}}\w*|\w*\d{{6}}{_CODE_TAIL}"
    r"|\b\d{3}(?:[1-9]\d|0[1-9])\b"  # five digits, unless they are a round quantity
    r"|[零〇一幺二三四五六七八九]{7,}|(?:[٠-٩۰-۹०-९][ -]?){6,}[٠-٩۰-۹०-९]"
)
_VERSION = rf"\b(?:v\d+\.\d|(?:[1-9]\d?|0)\.\d+\.\d){_CODE_TAIL}"
_CODE = (
    r"\w*[a-z]{3}[!#$%&*]+\d\d(?:[!-~]*\w)?"
    rf"|\b(?:\w+-)*\w*(?:[a-z][-_]?\d\d|\d{{4}}[a-z]{{3}}|[a-z]\d+[a-z]+\d|\d[a-z]{{2,}}\d){_CODE_TAIL}(?:[&@$*]\w+)*"
    r"|(?-i:\b[A-Z]+-\d|\b\d{3,}-[A-Z]+\b)" + _CODE_TAIL
)

ENTITY_PATTERNS = (
    ("[email]", _EMAIL),
    ("[link]", _LINK),
    ("[handle]", r"\B@\w{2,}"),
    ("[ip]", _IPV4),
    ("[date]", _DATE),
    ("[time]", _TIME),
    ("[price]", _PRICE),
    ("[code]", _VERSION),
    ("[amount]", _GROUPED_AMOUNT),
    ("[address]", f"{_ADDRESS}|{_POSTCODE}"),
    ("[number]", _NUMBER),
    ("[code]", _CODE),
    ("[date]", _SHORT_DATE),
    ("[amount]", _AMOUNT),
)
"""(slot, pattern) in order of precedence. The shapes before "[number]" would otherwise match as phone numbers."""
