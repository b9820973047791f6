"""The interactive `ddl log`. A chosen restore or rewind runs after the screen has closed."""

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Static
from textual.worker import get_current_worker

from checkpoints.ddl import history
from checkpoints.ddl.diffs import coloured
from checkpoints.ddl.history import Row
from checkpoints.ddl.text import count, left_out_lines, printable
from checkpoints.store import StoreError

PREVIEW_LINES = 1000
PREVIEW_FILES = 6
FIXED_COLUMNS = {"Id": 12, "Time": 15, "Can": 7}


class Confirm(ModalScreen[bool]):
    CSS = """
    Confirm { align: center middle; }
    Confirm Static { width: 70; max-width: 100%; padding: 1 2; border: round $warning; }
    """
    BINDINGS = [Binding("y", "dismiss(True)"), Binding("n,escape,q", "dismiss(False)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        yield Static(Text(f"{self._question}\n\ny: go ahead    n: cancel"))


class RecoveryConsole(App[tuple[str, str]]):
    """The list of checkpoints. It returns ("restore" or "rewind", the chosen id), or None."""

    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #title { background: $panel; padding: 0 1; height: 1; }
    DataTable { height: auto; max-height: 45%; overflow-x: hidden; }
    #preview { height: 1fr; border-top: solid $panel; padding: 0 1; }
    #preview:focus { border-top: solid $accent; }
    """
    BINDINGS = [
        Binding("r", "choose('restore')", "Restore"),
        Binding("w", "choose('rewind')", "Rewind"),
        Binding("d", "switch_diff", "Other diff"),
        Binding("tab", "focus_next", "Scroll diff"),
        Binding("q,escape", "quit", "Quit"),
        Binding("j", "move(1)", show=False),
        Binding("k", "move(-1)", show=False),
    ]

    def __init__(self, root: str, rows: list[Row]) -> None:
        super().__init__()
        self._root = root
        self._rows = rows
        self._against_workspace = False
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        self.preview = Static()

    def compose(self) -> ComposeResult:
        yield Static(Text(f"{count(len(self._rows), 'checkpoint')} of {self._root}"), id="title")
        yield self._table
        yield VerticalScroll(self.preview, id="preview")
        yield Footer()

    def on_mount(self) -> None:
        spare = max(24, self.size.width - sum(FIXED_COLUMNS.values()) - 12)
        widths = FIXED_COLUMNS | {"Trigger": spare * 3 // 5, "Then changed": spare * 2 // 5}
        for name, width in widths.items():
            self._table.add_column(name, width=width, key=name)
        for row in self._rows:
            cells = (
                row.snapshot.id,
                f"{row.time:%b %d %H:%M:%S}",
                row.can,
                row.snapshot.label,
                "…",
            )
            self._table.add_row(*map(_cell, cells), key=row.snapshot.id)
        self._fill_changes()

    def on_data_table_row_highlighted(self) -> None:
        self._show(self._current(), self._against_workspace)

    def action_move(self, step: int) -> None:
        self._table.move_cursor(row=max(0, self._table.cursor_row + step))

    def action_switch_diff(self) -> None:
        self._against_workspace = not self._against_workspace
        self._show(self._current(), self._against_workspace)

    def action_choose(self, action: str) -> None:
        row = self._current()
        if action == "rewind" and row.can != "rewind":
            self.notify("This checkpoint holds no conversation. Press r to restore its files.")
            return
        what = "the files" if action == "restore" else "the files and the conversation"
        question = (
            f"{action.capitalize()} {what} to {row.snapshot.id}?\n{printable(row.snapshot.label)}"
            "\n\nThe present is checkpointed first, so this can be undone."
        )

        def answered(yes: bool | None) -> None:
            if yes:
                self.exit((action, row.snapshot.id))

        self.push_screen(Confirm(question), answered)

    def _current(self) -> Row:
        return self._rows[self._table.cursor_row]

    @work(thread=True)
    def _fill_changes(self) -> None:
        for row in self._rows:
            cell = _cell(row.summary)
            if get_current_worker().is_cancelled:
                return
            self.call_from_thread(self._table.update_cell, row.snapshot.id, "Then changed", cell)

    @work(thread=True, exclusive=True, group="preview")
    def _show(self, row: Row, against_workspace: bool) -> None:
        text = _describe(row, against_workspace)
        if not get_current_worker().is_cancelled:
            self.call_from_thread(self._set_preview, text)

    def _set_preview(self, text: Text) -> None:
        self.preview.update(text)
        if isinstance(self.preview.parent, VerticalScroll):
            self.preview.parent.scroll_home(animate=False)


def _cell(text: str) -> Text:
    return Text(printable(text), no_wrap=True, overflow="ellipsis")


def _describe(row: Row, against_workspace: bool) -> Text:
    other = None if against_workspace else row.next_id
    text = Text(f"{row.time:%Y-%m-%d %H:%M:%S}  {printable(row.snapshot.label)}\n")
    for line in left_out_lines(row.snapshot.left_out):
        text.append(f"{printable(line)}\n", "dim")
    try:
        patch, changes = row.store.compare(row.snapshot.id, other)
    except StoreError as error:
        return text.append(printable(str(error)), "red")
    changes = history.without_implied_directories(changes)
    until = "the next checkpoint" if other else "now, which a restore would undo"
    text.append(f"{count(len(changes), 'change')} from here to {until}\n", "bold")
    for change in changes[:PREVIEW_FILES]:
        text.append(f"  {change.status:8} {printable(history.shown_path(change))}\n")
    if len(changes) > PREVIEW_FILES:
        text.append(f"  and {len(changes) - PREVIEW_FILES} more\n")
    for line in history.lines_missing_from_diff(changes)[:PREVIEW_FILES]:
        text.append(f"{printable(line)}\n", "dim")
    return text.append("\n").append(coloured(patch, PREVIEW_LINES))
