import random

import pytest

from latent_chat.privacy.redaction import CONTACT_SLOTS, SLOTS, get_slot
from latent_chat.text.pretokenizer import PreTokenizer

SECRETS = {
    "Pay with 5500 0000 0000 0004 today.": "Pay with [card] today.",
    "cc=5500000000000004, 3400 000000 00009": "cc=[card], [card]",
    "it's 7000 - 2000 - 3000 - 1000 .": "it's [card] .",
    "５５００\u200b0000-0000-0004 11/29 123 thanks": "[card] [date] thanks",
    "Expiry date: 3/2030, CVC 412.": "Expiry date: [date], CVC [password].",
    "It is the one ending in 4242.": "It is the one ending in [number].",
    "Send it to GB29 NWBK 6016 1331 9268 19 or DE89370400440532013000.": "Send it to [number] or [number].",
    "My SSN is 078-05-1120 and my account number is 48213.": "My SSN is [number] and my account number is [number].",
    "Ping 2a00:1450::c3:7, fe80::1 or 1:2:3:4:5:6:7:abcd.": "Ping [ip], [ip] or [ip].",
    "MAC 3C:22:FB:0A:9E:71, 3c-22-fb-0a-9e-71, 3c22.fb0a.9e71.": "MAC [mac], [mac], [mac].",
    "My zip code is 60614-1234 and my postcode: m1 1ae.": "My zip code is [address] and my postcode: [address].",
    '{"client_secret": "two words", "retries": 3}': '{"client_secret": [password], "retries": 3}',
    r"{\"password\":\"heron\"} failed": r"{\"password\":[password]} failed",
    "Set SMTP_PASS=heron and accessToken: abc now.": "Set SMTP_PASS=[password] and accessToken: [password] now.",
    "Your PIN was changed to 4821.": "Your PIN was changed to [password].",
    "Run it with --password heron again": "Run it with --password [password] again",
    "<password>heron</password>": "<password>[password]</password>",
    "postgres://app:heron@db/main": "postgres://app:[password]@db/main",
    "https://a.example/in?token=heron&next=1": "https://a.example/in?token=[password]&next=1",
    "Authorization: Bearer abc.def": "Authorization: Bearer [password]",
    "Is sk-abcdefghijklmnopqrst valid?": "Is [password] valid?",
    "Username: heron Password: Zx81!q worked": "Username: [username] Password: [password] worked",
    "my login is jo@example.com but it fails": "my login is [username] but it fails",
    "user heron, password lamp": "user [username], password [password]",
    '{"token":4821,"retries":3}': '{"token":[password],"retries":3}',
    "login: heron / lamp": "login: [username] / [password]",
    '{"user": "heron", "pass": "lamp"}': '{"user": [username], "pass": [password]}',
    "My card expires in March 2030.": "My card expires in [date].",
    "I am logged in as heron.": "I am logged in as [username].",
    "my password is heron": "my password is [password]",
    "My password’s Müller!": "My password’s [password]!",
    "The password for the guest network is:\nheron": "The password for the guest network is:\n[password]",
    "Your password has been reset to heron. Enjoy!": "Your password has been reset to [password]. Enjoy!",
    "Your password is now heron": "Your password is now [password]",
    "your password, it is 'do know'": "your password, it is [password]",
    "I changed your password to heron.": "I changed your password to [password].",
    "Use the password heron to log in.": "Use the password [password] to log in.",
    "PIN 10, and your code is 48213": "PIN [password], and your code is [password]",
    "My password is correct heron lamp river but it fails.": "My password is [password] but it fails.",
    "My passphrase is the salt and pepper on toast. Why?": "My passphrase is [password]. Why?",
    "Recovery phrase: lamp, river, heron and it fails": "Recovery phrase: [password] and it fails",
    '{"auth":"heron","passwordConfirmation":"lamp"}': '{"auth":[password],"passwordConfirmation":[password]}',
    "REDIS_AUTH=heron dbPass=lamp secretAnswer=fern": "REDIS_AUTH=[password] dbPass=[password] secretAnswer=[password]",
    "User Id=heron;Password=la;mp;Timeout=30": "User Id=[username];Password=[password];Timeout=30",
    "{password:heron,remember:true}": "{password:[password],remember:true}",
    "db:\n password: heron lamp\n port: 80": "db:\n password: [password]\n port: 80",
    "curl -u admin:heron fails": "curl -u [password] fails",
    "Add --api-key heron to it": "Add --api-key [password] to it",
    '{"Authorization": "Token heron"}': '{"Authorization": "Token [password]"}',
    "Cookie: sessionid=heron; theme=dark": "Cookie: sessionid=[password]; theme=dark",
    '<add key="Password" value="heron" />': '<add key="Password" value=[password] />',
    "define('DB_PASSWORD', 'heron');": "define('DB_PASSWORD', [password]);",
    "**Password:** `heron` does not work": "**Password:** [password] does not work",
    "https://a.example/in?next=1&access_token=heron": "https://a.example/in?next=1&access_token=[password]",
    "Is wJalrXUtnFEMIKMDENGbPxRfiCY valid?": "Is [password] valid?",
    "heron is my password. lamp is my username.": "[password] is my password. [username] is my username.",
    "The password I use is heron and the new one is lamp.": (
        "The password I use is [password] and the new one is [password]."
    ),
    "Use the password heron at the gate.": "Use the password [password] at the gate.",
    "My password is seaweed. My password is butterfly.": "My password is [password]. My password is [password].",
    "My password is purple heron in the rain and it fails.": "My password is [password] and it fails.",
    "My password is the purple heron sings.": "My password is [password].",
    "The passphrase purple heron sings fails.": "The passphrase [password] fails.",
    "My passphrase is this old heron is cold.": "My passphrase is [password].",
    "Our admin login is heron and it fails.": "Our admin login is [username] and it fails.",
    "Expiration date: 2030-09, security number 737": "Expiration date: [date], security number [password]",
    "My seed words are apple river heron.": "My seed words are [password].",
    "It is under username heron. User: lamp": "It is under username [username]. User: [username]",
    "Username and password are heron and lamp.": "Username and password are [username] and [password].",
    "Log in with admin / Heron22 please.": "Log in with admin / [password] please.",
    "See ::1a2b, fe80::1%eth0, 2001:db8::/48 and ::ffff:192.0.2.1.": "See [ip], [ip], [ip] and [ip].",
    "MAC address A45E60CB9BFE or a4:5e:60:c2:9b:fe: it fails": "MAC address [mac] or [mac]: it fails",
    "PLZ 8001, Eircode A65 F4E2, postcode 00-950": "PLZ [address], Eircode [address], postcode [address]",
    "5500 0000 0000 0004, 0928, 737": "[card], [date], [password]",
    "My card runs out 9/28 and the code on the back is 737": (
        "My card runs out [date] and the code on the back is [password]"
    ),
    '{"exp_month":11,"exp_year":2030}': '{"exp_month":[date],"exp_year":[date]}',
    "Visa ****4242, last four are 4343": "Visa ****[number], last four are [number]",
    "密码改成了“芝麻开门”，密钥是heron，登录名：lamp": "密码改成了[password]，密钥是[password]，登录名：[username]",
    "有效期0928，安全码737，CVV是412": "有效期[date]，安全码[password]，CVV是[password]",
    "密码是芝麻开门，验证码：4821。": "密码是[password]，验证码：[password]。",
    "密码已重置为hello了": "密码已重置为[password]了",
    "尾号4242，用户名是heron，邮编100080": "尾号[number]，用户名是[username]，邮编[address]",
}
ORDINARY_TEXTS = [
    "My password is wrong, and my PIN is not working.",
    "My password is correct but my login is failing.",
    "Your password was reset today. Your password is now ready.",
    "Your password is case-sensitive, and the password is 8 characters long.",
    "Use the password reset link, then enter the password again.",
    "Reset your password to regain access, or change your password to something longer.",
    "To reset your password: open Settings.",
    "New password: https://a.example/reset-password is the page.",
    "Can you DM us your username or email address?",
    "Your username is the email address that you gave.",
    "Enter your username and password, or your login email and password again. Your password is important to us.",
    "A passphrase is a sequence of words. Your passphrase is never stored. My passphrase is not working today.",
    "Enter the PIN 3 times. What is security answer 2?",
    "See https://t.example/QqOtn06, https://a.example/account2024 and https://a.example/status/923456789012345678.",
    "The offer expires 12/31/2030. Our postcode is EC1A 1BB and our phone number is 020 7946 0958.",
    "Error code 4013 means that part AB1234567890 failed in std::vector at 10:30:45.",
    "Your API key has been revoked. Your password will be emailed shortly. Your username is displayed here.",
    "If your password is older than 90 days, it expires. Your username is visible to others.",
    "Your password is the same as before. The security code is the three digits on the back.",
    "Enter your email and password carefully, or use the password manager on your phone.",
    "Log in as usual. You can sign in as soon as it is fixed. The pin is bent. What is my password?",
    "The secret: restart it. Invalid token: please call getAuthenticatedAccountSettings again.",
    "The offer is valid until 12/31, and support ends in 2030.",
    "See https://a.example/watch?id=1234567890123456&user=guest&sort_key=date&list=PLrAXtmErZgOeiKm4sgNOknGvNj.",
    "密码是区分大小写的。密码为必填项。请重置密码：打开设置。",
    "密码是什么？密码是8位。",
]
ENTITIES = {
    "[link]": [
        "https://support.example.com/reset",
        "https://example.org/a_(b)--c...d?key=Abc&x=1#top",
        "www.janedoe.me/cv/",
        "janedoe.nl",
        "status.acme.systems",
        "www . janedoe . com",
    ],
    "[email]": ["jane.doe+x@mail.example.co.uk", "jane @ yahoo . com", "jane at gmail dot com", "jo [at] x [dot] org"],
    "[handle]": ["@janedoe"],
    "[ip]": ["192.168.10.4", "10.0.0.1:8080/admin"],
    "[number]": [
        "+1 (415) 555-0132",
        "(020) 7946 0958",
        "+33 1 23 45 67 89",
        "555 - 4653",
        "415–555–0132",
        "415/555/0132",
        "415.555.0132",
        "010—8888—6666",
        "1-800-FLOWERS",
        "13812345678",
        "#48213",
        "60614",
    ],
    "[address]": [
        "221B Baker Street",
        "7 Quince Close",
        "742 evergreen terrace",
        "Hauptstraße 12",
        "12 rue de la Paix",
        "PO Box 12",
        "NW1 6XE",
        "K1A 0B1",
        "1012 AB Amsterdam",
        "IL 62704",
        "00-950 Warszawa",
        "114 55 Stockholm",
    ],
    "[price]": ["$14.99", "£1,299.00", "9,99 €", "US$5", "EUR 20", "$10-$20", "￥99"],
    "[date]": ["2030-03-14", "14.03.2030", "3/14/30", "March 3, 2030", "3rd of May", "12/25"],
    "[time]": ["10:30", "9 a.m.", "9am-5pm", "09:00–17:30", "9 - 5:30 PM", "9.30-17.00", "Mon–Fri"],
    "[amount]": ["3.5", "1,000,000", "2.5GB", "10–15"],
    "[code]": ["ACC-48213", "WH-1000XM4", "MX2D3LL/A", "SAVE20", "v2.3.1", "8.4.22.857", "Tr0ub4dor&3"],
}
CHINESE_ENTITIES = {
    "https://a.example/X1": "[link]",
    "li@qq.com": "[email]",
    "138 1234 5678": "[number]",
    "一三八一二三四五六七八": "[number]",
    "上海市衡山路237号": "[address]",
    "阳光花园3栋502室": "[address]",
    "400-500元": "[price]",
    "2030年3月14日": "[date]",
    "9：00～17：00": "[time]",
}


def split_texts(texts, language="en", private=True):
    """Returns a list of (verbatim form, slot) for each text."""
    forms, indices, verbatim_forms = PreTokenizer(language, private).split_verbatim(texts)
    entries = [
        (form.decode(), slot.decode())
        for form, slot in zip(verbatim_forms.numpy(), get_slot(forms).numpy(), strict=True)
    ]
    return [[entries[index] for index in row] for row in indices.to_list()]


def redact_texts(texts, private=True):
    return ["".join(form for form, _ in row) for row in split_texts(texts, private=private)]


def test_secret_becomes_a_slot_and_its_sentence_stays():
    assert redact_texts(list(SECRETS)) == list(SECRETS.values())


def test_ordinary_and_already_redacted_texts_are_unchanged():
    texts = [*ORDINARY_TEXTS, *SECRETS.values()]
    assert redact_texts(texts) == texts


def test_redaction_does_not_depend_on_neighboring_lines():
    rng = random.Random(0)
    expected_by_text = SECRETS | {text: text for text in ORDINARY_TEXTS}
    samples = [rng.sample(list(expected_by_text), 4) for _ in range(200)]
    expected = ["\n".join(map(expected_by_text.get, sample)) for sample in samples]
    assert redact_texts(["\n".join(sample) for sample in samples]) == expected


def test_private_false_keeps_secrets():
    texts = [text for text in SECRETS if text.isascii()]
    assert redact_texts(texts, private=False) == texts


@pytest.mark.parametrize("template", ["It is {} or not", "It is {}, yes", "Try ({}).", "{}"])
def test_entity_is_one_form_with_its_slot(template):
    cases = [(entity, slot) for slot, entities in ENTITIES.items() for entity in entities]
    rows = split_texts([template.format(entity) for entity, _ in cases])
    assert [[(form.strip(), slot) for form, slot in row if slot] for row in rows] == [[case] for case in cases]


@pytest.mark.slow
def test_entity_is_one_form_in_chinese():
    rows = split_texts([f"就是{entity}，好吗" for entity in CHINESE_ENTITIES], "zh")
    assert [[entry for entry in row if entry[1]] for row in rows] == [[case] for case in CHINESE_ENTITIES.items()]


def test_adjacent_entities_stay_separate():
    (row,) = split_texts(["Call 0800 123 4567 9am-5pm or 555-0132 24 hours from 2030-03-14 10:30"])
    assert [form.strip() for form, slot in row if slot] == [
        "0800 123 4567",
        "9am-5pm",
        "555-0132",
        "2030-03-14",
        "10:30",
    ]


def test_words_and_slots_are_not_entities():
    words = "in 1999 I was 21st, an mp3 of 1080p, 24-hour 10-15 and/or 50000, walk 2 blocks down the street, you may 3"
    word_row, slot_row = split_texts([words, " ".join(sorted(SLOTS))])
    assert [form for form, slot in word_row if slot] == []
    assert [(form.strip(), slot) for form, slot in slot_row] == [(slot, "") for slot in sorted(SLOTS)]
    assert CONTACT_SLOTS < SLOTS
