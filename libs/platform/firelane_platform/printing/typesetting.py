"""WeasyPrint, given nothing to read but the job. What it would leave out or print as a box fails the job."""

import io
import logging
import unicodedata
from urllib.request import DataHandler, Request

import weasyprint
from PIL import Image
from weasyprint.urls import URLFetcher, URLFetcherResponse

from firelane_platform.printing.jobs import MOST_BYTES, MOST_PAGES, Job, Printed, PrintFailed

_MOST_NOTES = 20
_PICTURE_PIXELS = 1600
_TOO_LONG = f"The document has more than {MOST_PAGES} pages"

# Pillow would hand some other formats to outside programs.
Image.init()
Image.ID[:] = [name for name in Image.ID if name in ("PNG", "JPEG", "GIF", "WEBP")]


def typeset(job: Job) -> Printed:
    fetcher, remarks = _Fetcher(job.files), _Remarks()
    weasyprint.LOGGER.handlers = [remarks]
    weasyprint.LOGGER.setLevel(logging.WARNING)
    weasyprint.PROGRESS_LOGGER.setLevel(logging.INFO)
    try:
        # Presentational hints stay off: they would turn attributes, and so values, into CSS.
        document = weasyprint.HTML(string=job.html, url_fetcher=fetcher).render(presentational_hints=False)
        if len(document.pages) > MOST_PAGES:
            raise PrintFailed(_TOO_LONG)
        pdf = document.write_pdf()
    finally:
        fetcher.raise_refusal()
    remarks.raise_faults()
    if len(pdf) > MOST_BYTES:
        raise PrintFailed(f"The PDF comes to more than {MOST_BYTES >> 20} MB")
    notes = list(remarks.notes)[:_MOST_NOTES]
    return Printed(pdf, len(document.pages), notes, _pictures(pdf, job.pictures) if job.pictures else [])


class _Fetcher(URLFetcher):  # type: ignore[misc]
    """Every image, style sheet, font and attachment is asked for here."""

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(allowed_protocols=())
        self._files = files
        self._refused: list[str] = []

    def fetch(self, url: str, headers: object = None) -> URLFetcherResponse:
        scheme, _, name = url.partition(":")
        if scheme == "attachment" and name in self._files:
            return URLFetcherResponse(url, self._files[name])
        if scheme.lower() == "data":
            decoded = DataHandler().data_open(Request(url))
            return URLFetcherResponse(url, decoded.read(), decoded.headers)
        self._refused.append(_short(url))
        raise PermissionError("refused")

    def raise_refusal(self) -> None:
        if self._refused:
            raise PrintFailed(
                f"A template cannot read files or fetch addresses, and this one asks for {self._refused[0]}."
                " Use a data: URL, or an attachment for a picture"
            )


class _Remarks(logging.Handler):
    """WeasyPrint goes on past most faults, and tells of them only in its log."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: dict[str, None] = {}
        self._faults: list[str] = []
        self._boxes: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        pattern, values = str(record.msg), record.args if isinstance(record.args, tuple) else ()
        if record.levelno < logging.WARNING:
            if "Page %d" in pattern and int(str(values[0])) > MOST_PAGES:
                raise PrintFailed(_TOO_LONG)
        elif pattern.startswith(".notdef"):
            self._boxes[str(values[0])] = None
        else:
            record.args = tuple(one if isinstance(one, int | float) else _short(str(one)) for one in values)
            if pattern.startswith(("Failed", "Relative URI")):
                self._faults.append(record.getMessage())
            else:
                self.notes[record.getMessage()] = None

    def raise_faults(self) -> None:
        if self._faults:
            raise PrintFailed(
                f"{self._faults[0]}. A picture is a PNG, JPEG, GIF, WebP or SVG,"
                " from a data: URL or an attachment"
            )
        if self._boxes:
            names = [f"U+{ord(one):04X} {unicodedata.name(one, '')}".strip() for one in self._boxes]
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            raise PrintFailed(
                f"No installed font has {', '.join(names[:3])}{more}. Install one that does,"
                " such as fonts-noto-core, fonts-noto-cjk or fonts-noto-color-emoji"
            )


def _short(text: str) -> str:
    return text if len(text) <= 100 else text[:99] + "…"


def _pictures(pdf: bytes, count: int) -> list[bytes]:
    import pypdfium2

    pictures = []
    with pypdfium2.PdfDocument(pdf) as document:
        for number in range(min(count, len(document))):
            page, png = document[number], io.BytesIO()
            page.render(scale=_PICTURE_PIXELS / max(page.get_size())).to_pil().save(png, "PNG")
            pictures.append(png.getvalue())
    return pictures
