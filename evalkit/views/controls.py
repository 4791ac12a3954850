"""Controls that the widgets share. Importing this module imports ipywidgets."""

import ipywidgets as widgets


def dropdown(label: str, options: list, value: object = None, width: str = "auto") -> widgets.Dropdown:
    """A labelled list, set to `value` or else to its first option."""
    choice = widgets.Dropdown(
        description=label, options=options, style={"description_width": "auto"}, layout={"width": width}
    )
    if value is not None:
        choice.value = value
    return choice


def row_of(*children: widgets.Widget) -> widgets.HBox:
    """Controls side by side, wrapping in a narrow window."""
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})
