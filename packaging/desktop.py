"""A virtual X screen, used as a person would: read with Tesseract, and clicked with xdotool."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageGrab
from stranger import wait_for

SIZE = (1366, 768)
_SIDEBAR = 310
_ZOOM = 2


class Desktop:
    def __init__(self, display: str, screenshots: Path | None) -> None:
        self.display, self._screenshots = display, screenshots

    def picture(self) -> np.ndarray:
        return np.asarray(ImageGrab.grab(xdisplay=self.display))

    def keep(self, name: str) -> None:
        if self._screenshots:
            self._screenshots.mkdir(parents=True, exist_ok=True)
            ImageGrab.grab(xdisplay=self.display).save(self._screenshots / f"{name}.png")

    def xdotool(self, *arguments: object) -> None:
        subprocess.run(
            ["env", f"DISPLAY={self.display}", "xdotool", *map(str, arguments)], check=True, timeout=60
        )

    def places(self, phrase: str, width: int = _SIDEBAR) -> list[tuple[int, int]]:
        """Waits for a phrase in the left part of the screen, and gives each place of it, in reading order."""

        def look() -> list[tuple[int, int]]:
            self.keep("last")
            words, wanted = self._words(width), phrase.split()
            texts = [text for text, _ in words]
            found = [place for n, (_, place) in enumerate(words) if texts[n : n + len(wanted)] == wanted]
            return sorted(found, key=lambda place: (place[1] // 10, place[0]))

        return wait_for(look, f"“{phrase}” on the screen", seconds=300)

    def click(self, phrase: str, which: int = 0, width: int = _SIDEBAR) -> None:
        self.click_at(*self.places(phrase, width)[which])

    def click_at(self, x: float, y: float) -> None:
        self.xdotool("mousemove", round(x), round(y), "click", 1, "sleep", 0.6)

    def type(self, text: object, window: str) -> None:
        """There is no window manager to hand out the keyboard."""
        self.xdotool("search", "--sync", "--onlyvisible", "--name", window, "windowfocus", "--sync")
        self.xdotool("sleep", 1, "type", text)
        self.xdotool("sleep", 1)

    def _words(self, width: int) -> list[tuple[str, tuple[int, int]]]:
        grey = cv2.cvtColor(self.picture()[:, :width], cv2.COLOR_RGB2GRAY)
        ink = cv2.absdiff(grey, cv2.medianBlur(grey, 21))  # Text is light in places and dark in others.
        page = cv2.resize(255 - ink, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC)
        read = ["env", "OMP_THREAD_LIMIT=1", "tesseract", "-", "-", "--psm", "11", "tsv"]
        table = subprocess.run(read, input=cv2.imencode(".png", page)[1].tobytes(), capture_output=True)
        words = []
        for line in table.stdout.decode().splitlines()[1:]:
            *_, left, top, across, down, _, text = line.split("\t")
            if word := re.sub(r"\W", "", text):
                middle = (int(left) + int(across) // 2) // _ZOOM, (int(top) + int(down) // 2) // _ZOOM
                words.append((word, middle))
        return words


@contextmanager
def virtual_desktop(screenshots: Path | None) -> Iterator[Desktop]:
    command = "Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 {}x{}x24".format(*SIZE)
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        desktop = Desktop(f":{int(server.stdout.readline())}", screenshots)
        try:
            yield desktop
        finally:
            server.terminate()
