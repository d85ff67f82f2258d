"""A statement as a CSV download, the same from every way in."""

import csv
import io

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from spotweb.metering.statements import COLUMNS, Statement

#: In a file name. No project can be called this.
EVERY_PROJECT = "all_projects"


def download(statement: Statement, scope: str) -> HttpResponse:
    """No cell can be taken for a formula: each is a number, or a name that starts with a letter or a digit."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(statement.rows(statement.lines))
    disposition = content_disposition_header(True, f"usage-{scope}-{statement.month}.csv")
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return HttpResponse(text.getvalue(), content_type="text/csv; charset=utf-8", headers=headers)
