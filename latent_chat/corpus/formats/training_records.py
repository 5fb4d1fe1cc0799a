"""Records of fine-tuning data sets and of ChatGPT's export, converted to lists of OpenAI-style messages."""

import re
from itertools import batched, cycle
from typing import Any

from latent_chat.corpus.formats.rich_text import extract_text

type Dialogue = list[Any]

_TURN_LABEL = re.compile(r"(?:^|\n\n)(Human|Assistant): ")
_CITATION = re.compile(" ?(?:\ue200[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】)")


def convert_training_record(record: dict[str, Any]) -> tuple[str, Dialogue] | None:
    """Returns the name of the record's format and its messages, or None if it is in none of these formats."""
    match record:
        case {"mapping": dict(nodes)} if "current_node" in record or "title" in record:
            return "ChatGPT", _convert_chatgpt(nodes, record.get("current_node"))
        case {"instruction": instruction, "output": str(output)} if "input" in record or "history" in record:
            query = " ".join(filter(None, map(extract_text, (instruction, record.get("input")))))
            return "Alpaca", _assign_roles([*_flatten_history(record.get("history")), query, output])
        case {"chosen": str(transcript), "rejected": _} if "prompt" not in record and _TURN_LABEL.match(transcript):
            labels_and_texts = batched(_TURN_LABEL.split(transcript)[1:], 2, strict=True)
            messages = [{"role": label.lower(), "content": text} for label, text in labels_and_texts]
            return "TRL", _convert_trl(messages[:-1], messages[-1:], True)
        case {"chosen": completion, "rejected": _} if "prompt" in record or isinstance(completion, list):
            return "TRL", _convert_trl(record.get("prompt"), completion, True)
        case {"input": {"messages": prompt}, "preferred_output": completion}:
            return "OpenAI preferences", _convert_trl(prompt, completion, True)
        case {"prompt": prompt, "completion": completion} if "label" in record or _is_message_list(prompt):
            return "TRL", _convert_trl(prompt, completion, record.get("label") is not False)
    return None


def _is_message_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _flatten_history(history: Any) -> list[Any]:
    pairs = history if isinstance(history, list) else []
    return [text for pair in pairs if isinstance(pair, list) and len(pair) == 2 for text in pair]


def _assign_roles(texts: list[Any]) -> Dialogue:
    return [{"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), texts)]


def _convert_trl(prompt: Any, completion: Any, is_accepted: bool) -> Dialogue:
    """Only the completion is trained on. A rejected one is context, like the assistant's turns in the prompt."""
    prompt = prompt if _is_message_list(prompt) else _assign_roles([prompt] if prompt else [])
    if not _is_message_list(completion):
        completion = [{"role": "assistant", "content": completion}]
    elif len(completion) > 1 and completion[0].get("role") != "assistant":  # The completion repeats the prompt.
        prompt, completion = completion[:-1], completion[-1:]
    context = [message | {"weight": "0"} if message.get("role") == "assistant" else message for message in prompt]
    return context + [message if is_accepted else message | {"weight": "0"} for message in completion]


def _convert_chatgpt(nodes: dict[str, Any], current_id: Any) -> Dialogue:
    """Follows the branch that the user saw last. Other branches are edited prompts and regenerated answers."""
    unvisited = {node_id: node for node_id, node in nodes.items() if isinstance(node, dict)}
    node_id = current_id or next(reversed(unvisited), None)
    messages = []
    while node := unvisited.pop(str(node_id), None):
        match node.get("message"):
            case {"author": {"role": role}, "content": dict(content)} as message:
                is_visible = _is_visible(message) and content.get("content_type") in (None, "text", "multimodal_text")
                text = _CITATION.sub("", extract_text(content.get("parts")))
                messages.append({"role": role if is_visible else "tool", "content": text})
        node_id = node.get("parent")
    return messages[::-1]


def _is_visible(message: Any) -> bool:
    match message:
        case {"metadata": {"is_visually_hidden_from_conversation": True}} | {"channel": "analysis" | "commentary"}:
            return False
    return message.get("recipient") in (None, "all")
