"""What people call their columns and how they type a verdict."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import pandas as pd

from evalkit.text.tokens import fold

Roles = Mapping[str, Sequence[str]]  # the name that evalkit uses -> other usual names

DOC_ID = ["id", "doc", "document id", "docid", "topic id", "编号", "文档编号", "文档id", "文档", "序号"]
SAMPLE_ROLES: Roles = {
    "doc_id": DOC_ID,
    "system": ["model", "model name", "system name", "tool", "模型", "模型名称", "系统", "工具"],
    "run": ["repeat", "轮次"],
    "source": ["document", "article", "text", "input", "source text", "transcript", "原文", "源文本", "正文"],
    "reference": [
        *["references", "ref", "reference summary", "gold", "gold summary", "target", "highlights"],
        *["参考", "参考摘要", "人工摘要", "标准摘要"],
    ],
    "candidate": [
        *["summary", "prediction", "predictions", "output", "hypothesis", "response", "report"],
        *["candidate summary", "generated summary", "model output"],
        *["摘要", "候选", "候选摘要", "生成摘要", "模型摘要", "输出", "模型输出", "报告"],
    ],
}
VERDICT_NAMES = [
    *["human", "human verdict", "human label", "verdict", "label", "faithful", "given faithful"],
    *["人工结论", "人工判定", "人工", "结论", "是否合格", "合格"],
]
_YES = [
    "yes",
    "y",
    "true",
    "1",
    "1.0",
    "pass",
    "passed",
    "ok",
    "faithful",
    "是",
    "合格",
    "通过",
    "对",
    "✓",
    "√",
]
_NO = [
    "no",
    "n",
    "false",
    "0",
    "0.0",
    "fail",
    "failed",
    "unfaithful",
    "否",
    "不合格",
    "不通过",
    "错",
    "✗",
    "×",
]
_VERDICTS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def plain_name(name: object) -> str:
    """A header or typed value without its case, width, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", str(name)).casefold()).rstrip(
        ".。:"
    )


def assign_roles(frame: pd.DataFrame, roles: Roles, chosen: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Rename columns to their roles. `chosen` (role -> column) wins, then the role's own name."""
    chosen = dict(chosen or {})
    for role, column in chosen.items():
        if role not in roles:
            raise ValueError(f"columns= takes the roles {list(roles)} as keys, not {role!r}.")
        if column not in frame:
            raise ValueError(f"There is no column {column!r} to use as {role}; found {list(frame)}.")
    renames = {column: role for role, column in chosen.items()}
    renames |= {role: f"given_{role}" for role in chosen if role in frame and role not in renames}
    for role, usual in roles.items():
        if role in chosen:
            continue
        free = [column for column in frame if column not in renames]
        names = set(map(plain_name, usual))
        matches = [c for c in free if plain_name(c) == plain_name(role)]
        matches = matches or [c for c in free if plain_name(c) in names]
        if len(matches) > 1:
            raise ValueError(
                f"The columns {matches} could each be the {role}. Rename all but one, or choose with "
                f"columns={{{role!r}: {matches[0]!r}}} (on the command line: --column {role}={matches[0]})."
            )
        renames |= dict.fromkeys(matches, role)
    return frame.rename(columns=renames)


def require(frame: pd.DataFrame, columns: Sequence[str], what: str) -> None:
    """Stop with the names of the columns that `frame` lacks."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"The {what} must be a DataFrame, not {type(frame).__name__}.")
    if absent := [column for column in columns if column not in frame]:
        raise ValueError(
            f"No {' or '.join(map(repr, absent))} column in the {what}; found {list(frame)[:30]}. "
            "Add it, or rename the column that holds it."
        )


def blank(values: pd.Series) -> pd.Series:
    """Where a cell is missing or holds only white space."""
    return values.isna() | values.map(lambda value: isinstance(value, str) and not value.strip()).astype(bool)


def as_verdicts(values: pd.Series) -> pd.Series:
    """Typed verdicts (yes, TRUE, 1, 是, 合格 and their opposites) as booleans. A blank stays missing."""
    if pd.api.types.is_bool_dtype(values):
        return values.astype("boolean")
    typed = values.astype(object).mask(blank(values))
    meaning = {value: _VERDICTS.get(fold(value).strip(" .。")) for value in set(typed.dropna().map(str))}
    if unknown := sorted(value for value, verdict in meaning.items() if verdict is None):
        raise ValueError(
            f"Column {values.name!r} holds {unknown[0]!r}, which is not a verdict. "
            "Use yes or no (TRUE/FALSE, 1/0, 是/否, 合格/不合格), or leave the cell empty."
        )
    return typed.map(lambda value: meaning[str(value)], na_action="ignore").astype("boolean")


def verdict_columns(frame: pd.DataFrame) -> list[str]:
    """The columns whose names say that they hold a given verdict, not the one that evalkit computed."""
    names = set(map(plain_name, VERDICT_NAMES)) - ({"faithful"} if "support" in frame else set())
    return [column for column in frame if plain_name(column) in names]
