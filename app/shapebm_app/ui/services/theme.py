"""Light and dark colours."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

THEME_CHOICES = ("system", "light", "dark")


@dataclass(frozen=True)
class Theme:
    """The colours of the window, as #rrggbb.

    On and off paint are orange and blue, and also differ in lightness, for colour-blind users.
    """

    window: str
    desk: str  # around the canvas
    paper: str
    ink: str
    text: str
    quiet_text: str
    line: str
    accent: str
    highlight: str  # behind the selected tool, and behind hints
    on: str
    off: str
    stick: str


LIGHT = Theme(
    window="#f4f5f7",
    desk="#dfe2e7",
    paper="#ffffff",
    ink="#232a35",
    text="#1d232c",
    quiet_text="#5b6573",
    line="#c9ced6",
    accent="#1f6fc5",
    highlight="#d9e7f8",
    on="#d96c00",
    off="#9fd2f5",
    stick="#14b88a",
)
DARK = Theme(
    window="#262a31",
    desk="#131519",
    paper="#1d2026",
    ink="#e8eaee",
    text="#e6e8ec",
    quiet_text="#9ba4b2",
    line="#414853",
    accent="#5aa7f5",
    highlight="#2b415c",
    on="#f5a623",
    off="#1c5f9c",
    stick="#0c9a72",
)


def resolve_theme(choice: str) -> Theme:
    """The theme for one of `THEME_CHOICES`."""
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return {"light": LIGHT, "dark": DARK}.get(choice, DARK if system_is_dark else LIGHT)


def apply_palette(theme: Theme) -> None:
    """Colour the whole application, dialogs included."""
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.window))
    for colour, roles in [
        (theme.paper, [role.Base, role.ToolTipBase, role.HighlightedText]),
        (theme.text, [role.Text, role.WindowText, role.ButtonText, role.ToolTipText]),
        (theme.accent, [role.Highlight, role.Accent, role.Link]),
        (theme.quiet_text, [role.PlaceholderText]),
    ]:
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(theme.quiet_text)
    faded.setAlphaF(0.6)
    for each in role.Text, role.WindowText, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    # Native styles ignore parts of a palette; Fusion follows all of it.
    QApplication.setStyle("Fusion")
    QApplication.setPalette(palette)


def style_sheet(theme: Theme) -> str:
    return f"""
        QToolBar {{ background: {theme.window}; border: none; spacing: 3px; padding: 5px; }}
        QToolBar::separator {{ background: {theme.line}; width: 1px; height: 1px; margin: 6px; }}
        QToolBar QToolButton {{ border: none; border-radius: 6px; padding: 5px; }}
        QToolBar#tools {{ spacing: 0; }}
        QToolBar#tools QToolButton {{ padding: 2px 5px; }}
        QToolBar QToolButton:hover {{ background: {theme.line}; }}
        QToolBar QToolButton:checked {{ background: {theme.highlight}; }}
        QToolButton#workspace {{ font-weight: bold; padding: 5px 2px; }}
        QToolButton#workspace:checked {{ background: {theme.accent}; color: {theme.paper}; }}
        QToolBar QToolButton#qt_toolbar_ext_button {{ padding: 0; }}
        QDockWidget QToolButton:checked {{
            background: {theme.highlight}; border: 1px solid {theme.accent}; border-radius: 3px;
        }}
        QCheckBox::indicator:unchecked {{
            background: {theme.paper}; border: 1px solid {theme.quiet_text}; border-radius: 2px;
        }}
        QStatusBar {{ border-top: 1px solid {theme.line}; }}
        QStatusBar::item {{ border: none; }}
        QStatusBar QLabel {{ padding: 0 8px; }}
        QLabel {{ color: {theme.text}; }}
        QLabel[quiet="true"] {{ color: {theme.quiet_text}; }}
        Banner {{ background: {theme.highlight}; }}
    """
