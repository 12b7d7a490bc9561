"""The API put together: its routes, its errors and its OpenAPI document."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError

from ciboard.api import digest, executions, fleet, problems, report, repositories
from ciboard.api.callers import Token
from ciboard.api.routes import ROUTES
from ciboard.api.serving import add_metric
from ciboard.metrics.parameters import BadParameterError, remedies

_DESCRIPTION = """\
Everything that ciboard's pages show. Send `Authorization: Bearer TOKEN`; in this browser, being signed in is enough
to read. Days are in UTC, both ends are included, and the default is the last 30. Unknown is `null`, never 0.
Follow a list's `next` until it is null.
"""
_ERRORS = {
    400: "A parameter is wrong or unknown.",
    401: "The token is missing, wrong, expired or revoked.",
    404: "It does not exist, or the caller may not see it.",
    429: "Too many requests. Wait for the seconds in `Retry-After`.",
}


class _Api(NinjaAPI):
    def get_openapi_schema(self, **_: Any) -> Any:
        return self._document

    @cached_property
    def _document(self) -> Any:
        """Adds what all routes share, which ninja cannot describe: problems have a media type of their own."""
        document = super().get_openapi_schema()
        problem = problems.Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for methods in document["paths"].values():
            for method, operation in methods.items():
                errors = dict(_ERRORS)
                if method == "get":
                    operation["security"].append({})
                    operation["responses"][304] = {"description": "Unchanged since the ETag in `If-None-Match`."}
                else:
                    errors[403] = "The token lacks the write scope."
                if any(parameter["name"] == "cursor" for parameter in operation["parameters"]):
                    errors[409] = "The cursor can no longer be followed. Start again from the first page."
                if operation["operationId"] == "digest":
                    as_text = {"schema": {"type": "string"}}
                    operation["responses"][200]["content"] |= dict.fromkeys(digest.MEDIA_TYPES.values(), as_text)
                for status, description in errors.items():
                    operation["responses"][status] = {"description": description, "content": content}
        return document


api = _Api(
    title="ciboard API",
    version="1",
    description=_DESCRIPTION,
    urls_namespace="api",
    auth=Token(),
    # By default Swagger UI sends the document's address to a validator on the internet.
    docs=Swagger(settings={"validatorUrl": None, "tryItOutEnabled": True, "defaultModelsExpandDepth": 0}),
)
for _topic, _routes in ROUTES.items():
    for _route in _routes:
        add_metric(api.default_router, _route, _topic)
api.add_router("", digest.router)
api.add_router("", executions.router)
api.add_router("", fleet.router)
api.add_router("", report.router)
api.add_router("", repositories.router)


@api.exception_handler(problems.Refusal)
def _refused(request: HttpRequest, refusal: problems.Refusal) -> HttpResponse:
    return refusal.response()


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return problems.bad_parameters(remedies(error.errors)).response()


@api.exception_handler(BadParameterError)
def _bad_parameter(request: HttpRequest, error: BadParameterError) -> HttpResponse:
    return problems.bad_parameters({error.name: error.remedy}).response()


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return problems.Refusal(error.status_code, f"{error.message}. Send a JSON object.").response()
