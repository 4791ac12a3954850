"""A blind review sheet as a widget. Every entry is on disk as soon as it is made."""

from functools import partial
from typing import Any

from evalkit.tables.read import PathLike
from evalkit.text.locate import locate
from evalkit.trials.reviews import POINTS, Review, quote_problem
from evalkit.views.html import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
    TEXT,
    Mark,
    View,
    badge,
    card,
    escape,
    highlight,
    note,
    side_by_side,
)

_STYLES = dict(zip(POINTS, (GREEN, AMBER, RED), strict=True))
_CHOICES = [
    ("not graded", ""),
    *((f"{grade} {zh}", grade) for grade, zh in zip(POINTS, ("符合", "部分符合", "不符合"), strict=True)),
]


def review(folder: PathLike, reviewer: str, limit: int = 1) -> View:
    """Grade one reviewer's items from `trials.review_sheets`. It reads nothing that names a model.

    Entries are appended to REVIEWER.grades.jsonl beside the sheet, where `trials.load_reviews` finds them.
    Without a kernel, the first `limit` items show as static HTML.
    """
    work = Review(folder, reviewer)
    cards = [
        card(
            side_by_side(
                [(f"Transcript for item {item}", _transcript(work, item)), ("Output", _fields(work, item))],
                560,
            )
        )
        for item in work.order[:limit]
    ]
    heading = note(f"The first {len(cards):,} of {len(work.order):,} items for {reviewer}. {_progress(work)}")
    return View(heading + "".join(cards), f"review of {len(work.order):,} items", partial(_widget, work))


def _progress(work: Review) -> str:
    return f"{sum(bool(entry['grade']) for entry in work.entries.values()):,} of {len(work.entries):,} fields graded."


def _transcript(work: Review, item: str) -> str:
    text = work.texts(item, next(iter(work.items["questions"])))[1]
    spans = (locate(work.entries[item, field]["quote"], text) for field in work.items["questions"])
    return highlight(text, [Mark(*span, BLUE) for span in spans if span])


def _field(work: Review, item: str, field: str) -> str:
    entry, (output, transcript) = work.entries[item, field], work.texts(item, field)
    marks = badge(entry["grade"] or "not graded", _STYLES.get(entry["grade"], GREY))
    if problem := quote_problem(entry, output, transcript):
        marks += " " + badge(problem, RED)
    shown = f'<div style="{TEXT}">{escape(output)}</div>' if output else note("(empty)")
    question = note(work.items["questions"][field])
    return (
        f'<div style="line-height:1.4;margin-top:6px"><b>{escape(field)}</b> {marks}{question}{shown}</div>'
    )


def _fields(work: Review, item: str) -> str:
    return "".join(_field(work, item, field) for field in work.items["questions"])


def _widget(work: Review) -> Any:
    import ipywidgets as w

    fields = list(work.items["questions"])
    unfinished = (
        at for at, item in enumerate(work.order) if not all(work.entries[item, f]["grade"] for f in fields)
    )
    page, status, transcript = w.VBox(), w.HTML(), w.HTML(layout={"width": "44%", "margin": "0 16px 0 0"})
    back, forward = w.Button(description="Previous"), w.Button(description="Next")
    position = next(unfinished, 0)

    def refresh(message: str = "") -> None:
        item = work.order[position]
        status.value = note(
            f"Item {position + 1:,} of {len(work.order):,} ({item}). {_progress(work)} {message}"
        )
        transcript.value = card(
            f'<div style="{TEXT};max-height:720px;overflow:auto">{_transcript(work, item)}</div>'
        )

    def row(item: str, field: str) -> Any:
        entry, label = work.entries[item, field], w.HTML(_field(work, item, field))
        boxes = {
            "grade": w.Dropdown(
                options=_CHOICES, value=entry["grade"], layout={"width": "190px", "flex": "none"}
            )
        }
        for part, hint in (("quote", "Quote from the transcript"), ("comment", "Comment")):
            boxes[part] = w.Text(
                entry[part], placeholder=hint, continuous_update=False, layout={"flex": "1", "width": "0"}
            )

        def save(_: Any) -> None:
            try:
                work.save(item, field, {part: box.value for part, box in boxes.items()})
            except OSError as error:
                refresh(f"NOT SAVED: {error}")
                return
            label.value = _field(work, item, field)
            refresh(f"Saved to {work.path.name}.")

        for box in boxes.values():
            box.observe(save, "value")
        return w.VBox([label, w.HBox(list(boxes.values()))])

    def move(step: int, _: Any = None) -> None:
        # Each item gets its own controls, so that an entry still on its way cannot land on the next item.
        nonlocal position
        position = min(max(position + step, 0), len(work.order) - 1)
        page.children = [row(work.order[position], field) for field in fields]
        back.disabled, forward.disabled = position == 0, position == len(work.order) - 1
        refresh()

    back.on_click(partial(move, -1))
    forward.on_click(partial(move, 1))
    page.layout.width = "54%"
    move(0)
    return w.VBox([w.HBox([back, forward, status]), w.HBox([transcript, page])])
