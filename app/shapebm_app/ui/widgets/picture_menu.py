"""A menu whose entries have large pictures."""

from PySide6.QtWidgets import QMenu, QProxyStyle, QStyle, QStyleOption, QWidget

PICTURE_SIDE = 56


class _LargeIcons(QProxyStyle):
    def pixelMetric(
        self,
        metric: QStyle.PixelMetric,
        option: QStyleOption | None = None,
        widget: QWidget | None = None,
    ) -> int:
        if metric == QStyle.PixelMetric.PM_SmallIconSize:
            return PICTURE_SIDE
        return super().pixelMetric(metric, option, widget)


class PictureMenu(QMenu):
    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(title, parent)
        self._style = _LargeIcons("Fusion")
        self._style.setParent(self)
        self.setStyle(self._style)
