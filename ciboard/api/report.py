"""The monthly report as JSON."""

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from ciboard.api import replies
from ciboard.api.callers import visible_to_caller
from ciboard.api.parameters import refuse_unknown
from ciboard.findings.monthly import MonthlyReport, monthly_report
from ciboard.metrics.parameters import MonthParameter
from ciboard.rollups.coverage import Coverage

router = Router(tags=["Fleet"])


class ReportContext(BaseModel):
    coverage: dict[str, Coverage] = Field(description="Of each repository that the caller may see.")


@router.get(
    "/report",
    response=replies.object_schema(MonthlyReport, ReportContext),
    operation_id="report",
    url_name="report",
    summary="A month's GPU-hours, money, waste, waiting and fixes, across repositories",
)
def report(request: HttpRequest, query: Query[MonthParameter]) -> HttpResponse:
    visible = visible_to_caller(request)
    refuse_unknown(request, MonthParameter)
    return replies.fleet_reply(request, replies.object_json(monthly_report(visible, query.first_day())), visible)
