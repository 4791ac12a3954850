"""Numbers, shares, dates and times in Chinese and English, by value: 1.2万 is 12,000 and 三成 is 30%."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

DATE_KINDS = {"year", "month", "day", "weekday", "clock"}


class Quantity(NamedTuple):
    """A value and its span. `kind` is number, percent or one of DATE_KINDS (a clock counts minutes).

    `step` is the value of the last digit written (1,000 for 1.2万), which says how far it may be rounded.
    `unit` is the word after a number; `scale` gives it in its dimension's base unit, where that is known.
    """

    start: int
    end: int
    kind: str
    value: float
    step: float = 0
    unit: str = ""
    dimension: str = ""
    scale: float = 1


def _numbered(words: str, first: int = 1, step: int = 1) -> dict[str, int]:
    return {word: first + at * step for at, word in enumerate(words.split())}


_MONTHS = _numbered("january february march april may june july august september october november december")
_MONTHS |= {name[:3]: number for name, number in _MONTHS.items()} | {"sept": 9}
_WEEKDAYS = _numbered("monday tuesday wednesday thursday friday saturday sunday")
_WEEKDAYS |= _numbered("一 二 三 四 五 六 日") | {"天": 7}
_SMALL = _numbered("one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen")
_SMALL |= _numbered("sixteen seventeen eighteen nineteen", 16)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_MAGNITUDES = {"dozen": 12, "hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SHORT = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "tn": 1e12}
_CHINESE_MAGNITUDES = {"万亿": 1e12, "千亿": 1e11, "千万": 1e7, "百万": 1e6, "亿": 1e8, "万": 1e4, "千": 1e3}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_SCALES: dict[str, dict[float, str]] = {
    "seconds": {
        1: "秒 second",
        60: "分钟 minute min",
        3600: "个小时 小时 hour hr",
        86400: "天 day",
        604800: "个星期 星期 周 week",
    },
    "months": {1: "个月 month", 3: "个季度", 12: "年 year", 120: "decade"},
    "grams": {1e-3: "毫克 mg", 1: "克 gram", 500: "斤", 1e3: "公斤 千克 kg kilogram kilo", 1e6: "吨 tonne"},
    "metres": {
        1e-3: "毫米 mm",
        0.01: "厘米 cm",
        1: "米 metre meter",
        1e3: "公里 千米 km kilometre kilometer",
    },
}
_UNITS = {
    word: (dimension, scale)
    for dimension, scales in _SCALES.items()
    for scale, words in scales.items()
    for word in words.split()
}
_MEASURES = "个位名人家次台件条份项箱批辆间户元块倍岁天年周吨米张只款种类场例所座层套本页笔起轮小分秒公克斤"


def _any(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


_ZH = "[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,15}(?:点[零一二三四五六七八九]{1,4}[万亿]?)?"
_LOW = r"(?:\d{1,2}|[一二两三四五六七八九十]{1,3})"
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,24})(?:\.\d{1,12})?"
_WORD = _any([*_SMALL, *_TENS])
_MONTH = rf"(?:{_any(_MONTHS)})\b"
_PATTERN = re.compile(
    "|".join(
        [
            r"(?<![\d.])(?P<iso>(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?)(?!\d)",
            r"(?P<part>凌晨|早上|上午|中午|下午|傍晚|晚上|晚间|晚)?(?<![\d.])"
            r"(?:(?P<hour>\d\d?)[:：](?P<minute>\d\d)(?!\d)(?::\d\d)?"
            rf"|(?P<bare>\d\d?)(?:\.(?P<dotted>\d\d))?(?= ?[ap]\.?m\b)"
            rf"|(?P<dian>(?(part){_LOW}|\d\d?))[点时](?:(?P<half>半)|(?P<fen>{_LOW})分)?)(?: ?(?P<noon>[ap])\.?m\b)?",
            rf"(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])(?![{_MEASURES}])|\b(?P<day_name>[a-z]{{3,6}}day)s?\b",
            rf"(?<![\d.])(?P<yue>{_LOW}) ?月"
            rf"|(?<![\d.])(?P<ri>\d\d?|(?<=月){_LOW}) ?(?:日|(?<=\d)号(?![楼线门馆机厅])|号(?<=[一-十]号))",
            rf"\b(?P<day_first>\d\d?)(?:st|nd|rd|th)?(?= (?:of )?{_MONTH})",
            rf"\b(?P<month>{_MONTH})(?:\.? (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b(?![:.,]\d))?",
            rf"百分之(?P<per_cent>{_ZH}|{_DIGITS}|百)|(?P<below>{_ZH})分之(?P<above>{_ZH})",
            r"(?P<cheng>[一二两三四五六七八九十]|(?<![\d.])\d(?:\.\d)?)成(?![本员功绩为立果交年人])(?P<cheng_rest>[一二三四五六七八九半])?",
            r"(?P<one_half>一半|半数)|(?P<half_unit>半)(?=年|个?小时|个月)",
            rf"\b(?:(?P<parts>a|one|two|three|four)[ -](?P<part_name>{_any(_PARTS)})s?"
            r"|(?<!first )(?<!second )half)\b(?= of| the|[,.])",
            rf"(?P<sign>(?<![\w%)])[-−](?=\d))?(?<![\da-z.])(?P<digits>{_DIGITS})(?!\d)"
            rf"(?: ?[多余]?(?P<big>{_any(_CHINESE_MAGNITUDES)})(?![克米瓦])|[ -](?P<named>{_any(_MAGNITUDES)})\b"
            rf"|(?P<short>{_any(_SHORT)})\b)?",
            rf"(?<![第几数上统唯万])(?P<chinese>{_ZH})",
            rf"\b(?P<words>(?:{_WORD}|a(?= (?:{_any(_MAGNITUDES)})))"
            rf"(?:[ -](?:(?<=red )and |(?<=and )and )?(?:{_WORD}|{_any(_MAGNITUDES)})\b){{0,9}})\b",
        ]
    ),
    re.IGNORECASE,
)  # fmt: skip
_PERCENT = re.compile(r" ?(?:[%％]|per ?cent\b|percentage points?|个百分点)", re.IGNORECASE)
_UNIT = re.compile(rf"[ 多余-]?(?:({_any(_UNITS)})(?:s\b|(?![a-z]))|([a-z]+|[{_MEASURES}]))", re.IGNORECASE)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．", "0123456789.")


def quantities(text: str) -> list[Quantity]:
    """Every quantity in `text`, in order. A date gives one for each part that it names."""
    text, found = text.translate(_FULL_WIDTH), list[Quantity]()
    for match in _PATTERN.finditer(text):
        try:
            found += _read(match, text)
        except (ValueError, KeyError):
            continue  # it only looked like one: 三三两两, "holiday"
    return found


def _number(written: str) -> float:
    if written[0].isdigit():
        return float(written.replace(",", ""))
    import cn2an

    return 100.0 if written == "百" else float(cn2an.cn2an(written.replace("〇", "零"), "smart"))


def _read(match: re.Match[str], text: str) -> Iterator[Quantity]:
    got = {name: value.lower() for name, value in match.groupdict().items() if value}
    start, end = match.span()
    if "iso" in got:
        for kind, part in zip(("year", "month", "day"), re.finditer(r"\d+", got["iso"]), strict=True):
            yield Quantity(start + part.start(), start + part.end(), kind, int(part[0]))
    elif hour := got.get("hour") or got.get("bare") or got.get("dian"):
        minutes = (
            30 if "half" in got else _number(got.get("minute") or got.get("dotted") or got.get("fen") or "0")
        )
        late = got.get("noon") == "p" or got.get("part", "") in ("下午", "傍晚", "晚上", "晚间", "晚")
        hours = _number(hour) % 12 + 12 * late if late or "noon" in got else _number(hour)
        yield Quantity(start, end, "clock", 60 * hours + minutes)
    elif name := got.get("weekday") or got.get("day_name"):
        yield Quantity(start, end, "weekday", _WEEKDAYS[name])
    elif "yue" in got:
        yield Quantity(start, end, "month", _number(got["yue"]))
    elif day := got.get("ri") or got.get("day_first"):
        yield Quantity(start, end, "day", _number(day))
    elif "month" in got:
        dated = "day_after" in got or re.search(
            r"(\d|\b(in|of|by|until|since)) $", text[max(0, start - 7) : start]
        )
        if dated or (len(got["month"]) > 3 and got["month"] != "march"):  # not "may", "march" or "mar"
            yield Quantity(*match.span("month"), "month", _MONTHS[got["month"]])
        if "day_after" in got:
            yield Quantity(match.start("day_after"), end, "day", int(got["day_after"]))
    elif {"digits", "chinese", "words", "half_unit"} & set(got):
        yield from _amount(got, text, start, end)
    else:
        yield Quantity(start, end, "percent", *_share(got))


def _share(got: dict[str, str]) -> tuple[float, float]:
    """A share in per cent, and how far it may be rounded."""
    if "per_cent" in got:
        return _number(got["per_cent"]), 1
    if "cheng" in got:
        rest = got.get("cheng_rest", "零").replace("半", "五")
        return 10 * _number(got["cheng"]) + _number(rest), 1 if "cheng_rest" in got else 4
    if "below" in got:
        return 100 * _number(got["above"]) / max(_number(got["below"]), 1), 4
    return 100 * _SMALL.get(got.get("parts", ""), 1) / _PARTS[got.get("part_name", "half")], 4


def _amount(got: dict[str, str], text: str, start: int, end: int) -> Iterator[Quantity]:
    if "digits" in got:
        if got.get("short") in ("m", "b") and text[max(0, start - 1) : start] not in tuple("$£€¥"):
            end -= len(got.pop("short"))  # 100m is a distance unless it is money
        size = _CHINESE_MAGNITUDES.get(got.get("big", "")) or _MAGNITUDES.get(got.get("named", ""))
        size = size or _SHORT.get(got.get("short", ""), 1)
        value = _number(got["digits"]) * size * (-1 if "sign" in got else 1)
        step = size / 10 ** len(got["digits"].partition(".")[2])
    else:
        value = (
            0.5
            if "half_unit" in got
            else _number(got["chinese"])
            if "chinese" in got
            else _english(got["words"])
        )
        step = 10.0 ** (len(written := str(int(value))) - len(written.rstrip("0"))) if value >= 100 else 1
    if percent := _PERCENT.match(text, end):
        yield Quantity(start, percent.end(), "percent", value, step)
        return
    after = _UNIT.match(text, end)
    unit = (after[1] or after[2]).lower() if after else ""
    written = got.get("chinese") or got.get("words", "")
    if written in ("一", "one", "十分") or ("chinese" in got and len(got["chinese"]) == 1 and not unit):
        return  # an article, or part of a word: 一个, 统一, 三明治
    if text.startswith("十分", start) and not text.startswith("十分钟", start):
        return
    if (
        1800 <= value <= 2100
        and len(got.get("digits") or got.get("chinese", "")) == 4
        and unit[:1] not in tuple(_MEASURES.replace("年", ""))
    ):
        yield Quantity(start, end, "year", value)
    else:
        yield Quantity(start, end, "number", round(value, 9), step, unit, *_UNITS.get(unit, ("", 1)))


def _english(words: str) -> float:
    total = group = 0.0
    for word in re.split("[ -]", words):
        if word not in _MAGNITUDES:
            group += (_SMALL | _TENS).get(word, 0)
        elif _MAGNITUDES[word] < 1000:
            group = max(group, 1) * _MAGNITUDES[word]
        else:
            total, group = total + max(group, 1) * _MAGNITUDES[word], 0
    return total + group
