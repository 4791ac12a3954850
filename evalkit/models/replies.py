"""Reading what a server answered: its usage, whether it is complete, and the JSON in it."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from evalkit.models.ledger import Record
from evalkit.tables.write import to_json
from evalkit.text.tokens import HAN

_HAN, _WORD = re.compile(f"[{HAN}]"), re.compile(r"[A-Za-z]+|\d+")
_SMALLEST_WINDOW = 1_000  # tokens; no server cuts a prompt shorter than this
_FENCE = re.compile(r"^[ \t]*```(?:json)?[ \t]*\r?$", re.MULTILINE | re.IGNORECASE)


def _dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _amount(value: Any) -> Any:
    return value if type(value) in (int, float) and 0 <= value < 2**53 else None


def _count(value: Any) -> int | None:
    return None if _amount(value) is None else int(value)


def read_reply(content: bytes, sent: str) -> Record:
    """The ledger fields for a response with status 200. `error` is there if it cannot be used."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    cached = _dig(body, "usage", "prompt_tokens_details", "cached_tokens")
    timings = [_amount(_dig(body, "timings", name)) for name in ("prompt_ms", "predicted_ms")]
    record: Record = {
        "prompt_tokens": _count(_dig(body, "usage", "prompt_tokens")) or None,  # no prompt is 0 tokens long
        "cached_tokens": _count(_dig(body, "usage", "prompt_cache_hit_tokens") if cached is None else cached),
        "completion_tokens": _count(_dig(body, "usage", "completion_tokens")),
        "reasoning_tokens": _count(_dig(body, "usage", "completion_tokens_details", "reasoning_tokens")),
        "server_seconds": None if None in timings else round(sum(timings) / 1000, 4),
    }
    choices = _dig(body, "choices")
    message = _dig(choices[0], "message") if isinstance(choices, list) and choices else None
    if not isinstance(message, dict):
        return record | {"error": "not a chat reply", "detail": content[:20_000].decode(errors="replace")}
    output, finish = message.get("content"), choices[0].get("finish_reason")
    if isinstance(output, list):
        output = "".join(str(_dig(part, "text")) for part in output if _dig(part, "type") == "text")
    record |= {
        "served_model": body["model"] if isinstance(body.get("model"), str) else None,
        "output": output if isinstance(output, str) else None,
        "finish_reason": None if finish is None else str(finish),
    }
    error, detail = _fault(record, message.get("refusal"), sent)
    return record | ({"error": error, "detail": detail} if error else {})


def finish_fault(finish: str | None) -> tuple[str, str]:
    """The error and detail that a finish reason stands for. Any but "stop" leaves a reply incomplete."""
    if finish == "content_filter":
        return "refused", "the server's content filter stopped the reply"
    if finish == "length":
        return "truncated reply", "cut at the length limit; raise max_tokens or the server's context window"
    return ("", "") if finish == "stop" else ("incomplete reply", f"the finish reason is {finish!r}")


def _fault(record: Record, refusal: object, sent: str) -> tuple[str, str]:
    counted = record["prompt_tokens"]
    if refusal:
        return "refused", str(refusal)
    if record["finish_reason"] != "stop":
        return finish_fault(record["finish_reason"])
    if record["output"] is None:
        return "incomplete reply", "it has no content"
    if without_reasoning(record["output"]) is None:
        return "incomplete reply", "it ends inside its reasoning"
    if (
        counted
        and counted < len(sent)
        and counted < (fewest := _fewest_tokens(sent))
        and fewest > _SMALLEST_WINDOW
    ):
        return "input probably truncated", (
            f"the server counted {counted:,} prompt tokens for a text of at least {fewest:,}; raise its context window"
        )
    return "", ""


def _fewest_tokens(text: str) -> int:
    """Well below what any tokeniser needs. Used only to notice a cut prompt, never for cost."""
    return math.floor(0.85 * len(_WORD.findall(text)) + 0.45 * len(_HAN.findall(text)))


def without_reasoning(output: str) -> str | None:
    """The answer after any inline reasoning, or None if the reasoning never ends."""
    before, closed, after = output.partition("</think>")
    if output.lstrip().startswith("<think>"):
        return after.strip() if closed else None
    if not closed or "<think>" in before:
        return output
    try:  # the tag may be inside a JSON answer that quotes it
        json.loads(output)
    except (ValueError, RecursionError):
        return after.strip()
    return output


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return value


def read_json_reply(answer: str, validator: Any) -> tuple[Any, str]:
    """The JSON value of an answer and "", or None and why there is none. Nothing is repaired.

    The value must be the whole answer, or stand in its only code fence.
    """
    from jsonschema.exceptions import best_match

    pieces = _FENCE.split(answer)
    fenced = len(pieces) == 3 and not answer.lstrip().startswith(("{", "["))
    text = pieces[1] if fenced else answer.strip().removeprefix("```json").removesuffix("```")
    try:
        value = json.loads(text, strict=False, parse_constant=_no_constant, object_pairs_hook=_no_repeats)
        value = json.loads(to_json(value).encode(errors="replace"))  # no file can hold half an emoji
        error_found = best_match(validator.iter_errors(value))
    except (ValueError, RecursionError) as error:
        return None, f"unreadable reply: not JSON ({getattr(error, 'msg', error) or 'nested too deeply'})"
    if error_found:
        message = error_found.message
        message = message if len(message) < 200 else f"{message[:80]} … {message[-80:]}"
        return None, f"unreadable reply: does not follow the schema at {error_found.json_path} ({message})"
    return value, ""


def schema_validator(schema: Mapping[str, Any]) -> Any:
    """A checker for replies. It never fetches a `$ref`."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(
            f"The schema is not valid JSON Schema at {error.json_path}: {error.message}."
        ) from None
    for target in re.findall(r'"\$(?:dynamicRef|ref)": "([^"]*)"', to_json(schema)):
        try:
            Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(target)
        except Unresolvable:
            raise ValueError(
                f"The schema refers to {target!r}, which is not in it. Put that part under $defs."
            ) from None
    return kind(schema, registry=Registry())
