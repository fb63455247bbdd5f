"""No route ignores part of a request, which could turn it into one that the client didn't mean."""

from collections.abc import Iterator
from typing import get_origin

from fastapi.dependencies.models import Dependant
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from starlette.requests import HTTPConnection

from morf_dist.core.errors import UsageError
from morf_dist.service.gate import has_body


async def refuse_unused(connection: HTTPConnection) -> None:
    """Refuses a query parameter that the route doesn't declare, or a second value for one.

    Every route depends on this. A parameter declared as a plain `list[...]` may be repeated.
    """
    declared = dict(_query_fields(connection.scope["route"].dependant))
    query = connection.query_params
    for name in query:
        if name not in declared:
            known = ", ".join(declared) or "none"
            raise UsageError(f"unknown parameter {name!r}; this route takes {known}")
        if len(query.getlist(name)) > 1 and get_origin(declared[name].annotation) is not list:
            raise UsageError(f"the parameter {name!r} is given more than once")
    if connection.scope.get("method") in ("GET", "DELETE") and has_body(connection.headers):
        raise UsageError("this route takes no body; options go in the query")


def _query_fields(dependant: Dependant) -> Iterator[tuple[str, FieldInfo]]:
    """The query parameters of a route and of its dependencies, by the names that clients use."""
    for parameter in dependant.query_params:
        kind = parameter.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from ((field.alias or name, field) for name, field in kind.model_fields.items())
        else:
            yield parameter.alias, parameter.field_info
    for dependency in dependant.dependencies:
        yield from _query_fields(dependency)
