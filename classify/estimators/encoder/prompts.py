"""Choosing the prompt that a model expects before each text, when its embeddings are features for a classifier."""

import re
from collections.abc import Mapping
from typing import Any

E5_PROMPT = "query: "
# The instruction-tuned variants expect a task description, and no prefix on documents.
_E5_NAME = re.compile(r"(?<![a-z0-9])e5-(small|base|large)(?![^/]*instruct)", re.IGNORECASE)


def choose_prompt(model_name: str, config: Mapping[str, Any]) -> str:
    """`config` is the model's config_sentence_transformers.json, and `model_name` its hub name or directory.

    A `query` prompt is an instruction for search queries, except in the E5 family, whose authors prescribe it for
    classification. Their models declare no prompts, so they are recognised by name.
    """
    declared = config.get("prompts")
    items = declared.items() if isinstance(declared, dict) else ()
    prompts = {name.casefold(): text for name, text in items if isinstance(text, str)}
    for name in ("classification", str(config.get("default_prompt_name")).casefold()):
        if name in prompts:
            return prompts[name]
    if prompts.get("query") == E5_PROMPT or (not any(prompts.values()) and _E5_NAME.search(model_name)):
        return E5_PROMPT
    return prompts.get("document") or prompts.get("passage") or ""
