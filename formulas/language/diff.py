"""Token-level diff of two formula texts."""

import re
from difflib import SequenceMatcher

_TOKEN_PATTERN = re.compile(r'(?:"[^"]*"|[^\s()"])+|[()]|\s+')
_JUNK_TOKENS = {" ", "(", ")", "and", "or"}  # too frequent to anchor a match


def diff_formula_texts(old: str, new: str) -> list[tuple[str, str]]:
    """Return (text, kind) segments, where kind is "del" (only in `old`), "ins" (only in `new`) or "" (in both)."""
    old_tokens, new_tokens = _TOKEN_PATTERN.findall(old), _TOKEN_PATTERN.findall(new)
    segments = []
    for opcode, old_start, old_end, new_start, new_end in SequenceMatcher(
        _JUNK_TOKENS.__contains__, old_tokens, new_tokens, False
    ).get_opcodes():
        deleted, inserted = "".join(old_tokens[old_start:old_end]), "".join(new_tokens[new_start:new_end])
        segments += [(inserted, "")] if opcode == "equal" else [(deleted, "del"), (inserted, "ins")]
    return [(text, kind) for text, kind in segments if text]
