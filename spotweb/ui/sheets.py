"""CSV downloads that stream, and in which a user's text cannot become a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from spotweb.core.timebase import rfc3339

ROWS_PER_CHUNK = 500
FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001


def download(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    """`rows` is read while the reply goes out, so pass an iterator."""
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(_chunks(chain([header], rows)), "text/csv; charset=utf-8", headers=headers)


def cell(value: object) -> object:
    if isinstance(value, datetime):
        return rfc3339(value)
    if isinstance(value, str) and (value.lstrip().startswith(FORMULA_SIGNS) or value.startswith(("\t", "\r", "\n"))):
        return f"'{value}"
    return value


def _chunks(rows: Iterator[Sequence[object]]) -> Iterator[str]:
    while batch := list(islice(rows, ROWS_PER_CHUNK)):
        chunk = io.StringIO()
        csv.writer(chunk).writerows(map(cell, row) for row in batch)
        yield chunk.getvalue()
