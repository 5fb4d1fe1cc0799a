"""Chats exported as plain text, in which a line with a timestamp or a role starts each message."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from latent_chat.corpus.chat_log import convert_log
from latent_chat.corpus.cleaning import remove_emphasis
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.speakers import Message, get_speaker_side, is_system
from latent_chat.corpus.visibility import MEDIA, SYSTEM_MESSAGES, classify_text
from latent_chat.files.encoding import MAX_LINE_LENGTH

# Locales differ in the order of the fields, the separators and the words for AM and PM. The lines are in
# chronological order, so a timestamp is only recognized and never parsed.
_DATE = r"\d{1,4}\u200f?[./-] ?\d{1,2}\u200f?[./-] ?\d{1,4}\.?"
_CLOCK = r"[^\d\t\]]{0,12}\d{1,2}(?:[:.]| ?h ?)\d\d(?:[:.]\d\d)?[^\d\t\]-]{0,16}?"
_TIMESTAMP = rf"(?:{_DATE}{_CLOCK}|{_CLOCK}{_DATE})"
_AUTHORED_TEXT = r"(?:(?![^:]{1,80} changed the )(?P<speaker>[^:\"“«„\t]{1,80}):(?: |$))?(?P<text>.*)"
_WECHAT_TIMESTAMP = r"\d{4}-\d\d-\d\d \d\d?:\d\d:\d\d"
_ROLE_LABELS = "role labels"
# For each layout, the first line of a message. One without a speaker is a notice.
_MESSAGE_STARTS = {
    "WhatsApp for iPhone": re.compile(rf"[\u200e\u200f]?\[{_TIMESTAMP}\] {_AUTHORED_TEXT}"),
    "WhatsApp for Android": re.compile(rf"[\u200e\u200f]?{_TIMESTAMP} [-–] {_AUTHORED_TEXT}"),
    "WeChat": re.compile(rf"{_WECHAT_TIMESTAMP} (?P<speaker>[^\t,;:]{{1,80}})(?P<text>)$"),
    "WeChat (chatlog)": re.compile(rf"(?P<speaker>[^\t,;:]{{1,80}}) {_WECHAT_TIMESTAMP}(?P<text>)$"),
    "LINE": re.compile(
        rf"(?:{_CLOCK}\t(?:(?P<speaker>[^\t]{{1,80}})\t)?|(?=\[LINE\] |(?:\w+, )?{_DATE}.{{0,10}}$))(?P<text>.*)"
    ),
    "clock times": re.compile(
        r"[\[(]\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?[\])] (?:<?(?P<speaker>[^<>:\t*]{1,40})[>:] )?(?P<text>[^\t]*)$"
    ),
    _ROLE_LABELS: re.compile(
        r"(?i)(?P<speaker>(?:customer|user|human|client|visitor|agent|assistant|support|bot|system|客户|用户|客服)"
        r"(?: ?\d+)?)(?:: |：)(?P<text>[^\t]*)$"
    ),
}

# An iPhone starts every text that it generates with a left-to-right mark, in every language.
_NOTICE = re.compile(
    r"\u200e.*|Messages (?:and calls|to this \w+) are .*end-to-end encrypt.*|Missed (?:group )?(?:voice|video) call"
    r"|Verpasster (?:Sprach|Video)anruf|(?:Videol|L)lamada (?:de voz )?perdida|Chamada de (?:voz|vídeo) perdida"
    r"|Appel (?:vocal|vidéo) manqué|(?:Videochiamata|Chiamata vocale) persa|Пропущенный (?:аудио|видео)звонок"
    r"|[Ll]ive location shared|Você apagou esta mensagem|Hai eliminato questo messaggio|Вы удалили данное сообщение"
    r"|(?:This message was deleted|You deleted this message|Waiting for this message|Diese Nachricht wurde gelöscht"
    r"|Du hast diese Nachricht gelöscht|Se eliminó este mensaje|Eliminaste este mensaje|Ce message a été supprimé"
    r"|Vous avez supprimé ce message|Mensagem apagada|Questo messaggio è stato eliminato|Dit bericht is verwijderd"
    r"|Данное сообщение удалено|这条消息已被删除)[.。]?|☎ .*|null|POLL:\n.*|.{1,40}撤回了一条消息",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(
    r"^<[^<>\n]{2,80}>$|\u200e?<(?:attached: [^<>\n]+|This message was edited)>|\u200e<[^<>\n]+>$"
    r"|(?:^|\u200e)(?:image|video|audio|sticker|GIF|document|Contact card) omitted$|^.{1,200} \u200edocument omitted$"
    r"|^.{1,200} \(file attached\)$|^\u200e?[A-Z]{3}-\d{8}-WA\d+\.\w* \(.{2,30}\)$"
    r"|^\w+: https://maps\.google\.com/\?q=\S+$|^\[(?:图片|视频|语音|文件|位置|表情包?|动画表情)\].*",
    re.MULTILINE,
)
_SPEAKER_DECORATION = re.compile(r"^~\s*|\([\w@.-]{5,}\)$|[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_MENTION_ISOLATES = re.compile("@\u2068~?\\s?([^\u2069]*)\u2069")


def is_transcript(head: list[str]) -> bool:
    """Returns whether `head`, the first lines of a file, start a chat transcript."""
    return _find_layout(head) is not None


def read_transcript(source: CorpusFile) -> Iterator[Conversation]:
    """Reads the file as one conversation. Among role labels on adjacent lines, an empty line starts another."""
    if not (layout := _find_layout(source.head)):
        raise source.build_error(1, "expected a line such as '31/01/2024, 09:30 - Name: text'", UnknownFormatError)
    source.add_fact(layout)
    message_start, top_lines = _MESSAGE_STARTS[layout], islice(source.read_lines(), len(source.head))
    has_paragraphs = layout == _ROLE_LABELS and any(map(all, pairwise(map(message_start.match, top_lines))))
    return convert_log(_read_messages(source, message_start, has_paragraphs), source)


def _find_layout(head: list[str]) -> str | None:
    for layout, pattern in _MESSAGE_STARTS.items():
        if layout == "LINE" and not "".join(head[:1]).startswith("[LINE] "):  # Its lines alone could be any TSV.
            continue
        matches = [pattern.match(line) for line in head]
        speakers = {match["speaker"] for match in matches if match and match["speaker"]}
        # In a table of pairs, every line may start with the user's label.
        if any(matches[:1]) and speakers and (layout != _ROLE_LABELS or len(set(map(get_speaker_side, speakers))) > 1):
            return layout
    return None


def _read_messages(source: CorpusFile, message_start: re.Pattern[str], has_paragraphs: bool) -> Iterator[Message]:
    paragraph_count = 0
    for line_number, speaker, raw_text in _split_messages(source, message_start):
        conversation = str(paragraph_count)
        paragraph_count += has_paragraphs and raw_text.endswith("\n")
        text = _PLACEHOLDER.sub("", raw_text.strip()).strip()
        if reason := classify_text(text) if text else MEDIA:
            source.report.removed[reason] += 1
        elif not speaker or is_system(speaker) or _NOTICE.fullmatch(text):
            source.report.removed[SYSTEM_MESSAGES] += 1
        else:
            text = _MENTION_ISOLATES.sub(lambda match: "@" + "_".join(match[1].split()), remove_emphasis(text))
            name = _SPEAKER_DECORATION.sub("", speaker).strip()
            yield Message(text, name, split=source.split, conversation=conversation, line=line_number)


def _split_messages(source: CorpusFile, message_start: re.Pattern[str]) -> Iterator[tuple[int, str, str]]:
    """Yields each message's line number, speaker and text, which may have several lines."""
    start_line, speaker, length = 0, "", 0
    lines: list[str] = []
    for line_number, line in enumerate(source.read_lines(), 1):
        if match := message_start.match(line):
            if start_line:
                yield start_line, speaker, "\n".join(lines)
            start_line, speaker, lines, length = line_number, match["speaker"] or "", [match["text"]], 0
        elif (length := length + len(line) + 1) > MAX_LINE_LENGTH:
            raise source.build_error(start_line, f"a message is longer than {MAX_LINE_LENGTH:,} characters")
        else:
            lines.append(line)
    yield start_line, speaker, "\n".join(lines)
