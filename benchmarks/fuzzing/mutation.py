"""What all fuzzers share: awkward values, and blind changes to an input."""

import re
from collections.abc import Callable, Sequence
from random import Random

Case = tuple[bytes, Callable[[], object]]

NUMBERS = [
    *("0", "1", "2", "3", "-1", "-0", "0.5", "1.", ".5", "+7", "007", "1e3", "1e-320", "1e308", "1e999", "-1e999"),
    *("nan", "NaN", "inf", "-Infinity", "0x10", "1_000", "١٢", "²", "2147483648", "9223372036854775808"),
    *("9" * 18, "9" * 30, "9" * 400, "9" * 5000),
]
TEXTS = [
    *(
        "",
        " ",
        "?",
        "a",
        "a b",
        "null",
        "true",
        "None",
        "é",
        "İ",
        "日本",
        "😀",
        "\u2028",
        "\x85",
        "\ufeff",
        "\x7f",
        "\t",
    ),
    *("\\", "\\ud800", "\\u0000", "\\n", "%", "%s", "{0}", "'", '"', ",", "../x", "<b>", "&", "x" * 3000),
]
_BYTES = [b"\0", b"\r", b"\n", b"\r\n", b"\x1a", b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\x1f\x8b"]
_WORD = re.compile(rb"[\w.+-]+|\S")


def awkward(random: Random) -> str:
    return random.choice(random.choice((NUMBERS, TEXTS)))


def mutated(random: Random, content: bytes, others: Sequence[bytes], words: Sequence[str]) -> bytes:
    """With a few changes. `others` lend pieces, and `words` are those of the format."""
    for _ in range(random.choice((1, 1, 1, 2, 3, 8))):
        start = random.randint(0, len(content))
        stop = start + random.choice((0, 1, 1, 2, 8, 64))
        if random.random() < 0.5 and (word := _WORD.search(content, start)):
            start, stop = word.span()
        other = random.choice(others)
        pieces = (
            b"",
            random.randbytes(1),
            random.choice(_BYTES),
            awkward(random).encode(),
            random.choice(words).encode(),
            random.choice(words).encode() * random.choice((1, 2, 40, 2000)),
            content[start:stop][:20_000] * random.choice((2, 3, 200)),  # A repeat may be repeated again.
            other[random.randint(0, len(other)) :][: random.choice((4, 40, 400))],
        )
        content = content[:start] + random.choice(pieces) + (content[stop:] if random.random() < 0.97 else b"")
    return content
