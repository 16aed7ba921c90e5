"""Names with lone surrogates, which stand for bytes that are not UTF-8.

A name in the store is always UTF-8, so each such byte is kept as a character at the end of the private use area.
"""

_TO_PRIVATE = {0xDC00 + byte: 0x10FF00 + byte for byte in range(0x80, 0x100)}
_FROM_PRIVATE = {private: surrogate for surrogate, private in _TO_PRIVATE.items()}


def stored(text: str) -> str:
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape").translate(_TO_PRIVATE)


def restored(text: str) -> str:
    return text if text.isascii() else text.translate(_FROM_PRIVATE)
