"""What the builtin loop sends to its model. It only grows at its end until it is too long, since a change to an
earlier message makes the provider read all that follows at the full price."""

import json
from dataclasses import dataclass, field

from mustered.runtimes.models.calls import Message

RESULT_CHARS = 30_000
TOOLS_IMAGES = "The images that those tools returned:"
_IMAGE_CHARS = 5000
_LEAST_RESULT_CHARS = 500
_DROPPED = "(This result was dropped to make room. Call the tool again if you need it.)"
_SUMMARY = "\n\n## Your summary of your work so far\n\nIt stands for the turns that were taken out to make room.\n\n"
_TOLD = "\n\n## What you were told during that work, word for word and oldest first\n\n"


@dataclass
class Conversation:
    """The briefing, then one exchange for each of the model's turns."""

    exchanges: list[list[Message]]
    room: int
    """In bytes, which keep closer to tokens across scripts than characters do."""
    sees_images: bool = True
    window: int | None = None
    """The tokens that the server was found to read, where it would drop the rest in silence."""
    refusals: list[str] = field(default_factory=list)
    """The ids of the calls that were refused with someone's words. Their results are kept like the words themselves."""
    has_overflowed: bool = False
    summary: str = ""
    told: list[str] = field(default_factory=list)
    """What people and Mustered said in the turns that were taken out. No summary is trusted with that."""

    @property
    def messages(self) -> list[Message]:
        (*opening, last), *turns = self.exchanges
        recap = (self.summary and _SUMMARY + self.summary) + (_TOLD + "\n\n".join(self.told) if self.told else "")
        if recap:
            content = last["content"]
            last = last | {"content": content + (recap if isinstance(content, str) else [_part(recap)])}
        return [*opening, last, *(message for exchange in turns for message in exchange)]

    def size(self, an_image: int = _IMAGE_CHARS) -> int:
        return sum(_size_of(message, an_image) for message in self.messages)

    def summarise(self, summary: str) -> None:
        """It takes the place of every turn but the latest."""
        self.summary = summary
        while len(self.exchanges) > 2:
            self._take_out_oldest()
        self._drop_thinking()

    def fit(self) -> None:
        """Where a summary cannot be had, or is not enough. Old results go first, then whole old turns, then the ends
        of the latest results. It frees more than it must, so that the next turns need not do this again."""
        if self.size() <= self.room:
            return
        self.has_overflowed, enough = True, self.room * 3 // 4
        self._drop_thinking()
        for message in (message for exchange in self.exchanges[1:-1] for message in exchange):
            if self._is_a_result(message) and self.size() > enough:
                message["content"] = _DROPPED
        while self.size() > enough and len(self.exchanges) > 2:
            self._take_out_oldest()
        results = list(filter(self._is_a_result, self.exchanges[-1]))
        longest = RESULT_CHARS
        while self.size() > self.room and (longest := longest * 3 // 4) >= _LEAST_RESULT_CHARS:
            for result in results:
                result["content"] = clipped(result["content"], longest)

    def drop_images(self) -> None:
        self.sees_images = False
        self._drop_thinking()
        for message in (message for exchange in self.exchanges for message in exchange):
            if isinstance(message.get("content"), list):
                message["content"] = _text_of(message, "(An image that you cannot see.)")

    def _is_a_result(self, message: Message) -> bool:
        return message["role"] == "tool" and message["tool_call_id"] not in self.refusals

    def _take_out_oldest(self) -> None:
        _reply, *rest = self.exchanges.pop(1)
        said = (_text_of(message, "") for message in rest if not self._is_a_result(message))
        self.told += [text for text in said if not text.startswith(TOOLS_IMAGES)]

    def _drop_thinking(self) -> None:
        """Claude's thinking is signed with all that came before it, and is refused once any of that changes."""
        for message in self.messages:
            message.pop("thinking_blocks", None)
            message.get("provider_specific_fields", {}).pop("thinking_blocks", None)


def from_user(text: str, images: tuple[str, ...] = ()) -> Message:
    parts = [_part(text), *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    return {"role": "user", "content": parts if images else text}


def clipped(result: str, longest: int = RESULT_CHARS) -> str:
    return result if len(result) <= longest else f"{result[:longest]}\n(Cut: the result is too long. Ask for less.)"


def byte_count(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _part(text: str) -> Message:
    return {"type": "text", "text": text}


def _text_of(message: Message, an_image: str) -> str:
    content = message["content"]
    return content if isinstance(content, str) else " ".join(part.get("text", an_image) for part in content)


def _size_of(message: Message, an_image: int) -> int:
    if isinstance(message.get("content"), list):
        return sum(byte_count(part["text"]) if "text" in part else an_image for part in message["content"])
    return byte_count(message)
