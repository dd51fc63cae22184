from PySide6.QtWidgets import QWidget


class SurfaceOptions(QWidget):
    def __init__(self, session: object, viewport: object) -> None:
        super().__init__()

    def cancel(self) -> None:
        pass
