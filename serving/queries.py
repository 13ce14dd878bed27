"""The query parameters that every list takes."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar
from urllib.parse import parse_qsl

import msgspec
from litestar.exceptions import ValidationException
from litestar.openapi.spec import OpenAPIType, Operation, Parameter, Schema

from serving.context import AnyRequest
from suggestry.core.section import unknown
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.query import MAX_LIMIT, Cursor, Query

MAX_EXCLUDED = 500

Name = Annotated[str, msgspec.Meta(max_length=200)]


class _Query(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT, description="How many to give.")] = 10
    cursor: Annotated[str, msgspec.Meta(description="The `next_cursor` of the page before.")] = ""
    client: Annotated[Name, msgspec.Meta(description="Where the list appears. It chooses the settings and rules.")] = ""
    device: Annotated[Name, msgspec.Meta(description="Labels the trace.")] = ""
    user_id: Annotated[
        str, msgspec.Meta(max_length=1000, description="Leave out what this user has seen or written.")
    ] = ""
    exclude: Annotated[list[str], msgspec.Meta(max_length=MAX_EXCLUDED + 1, description="Item ids to leave out.")] = []
    category: Annotated[list[Name], msgspec.Meta(max_length=50, description="Only items in one of these.")] = []
    language: Annotated[list[Name], msgspec.Meta(max_length=50, description="Only items in one of these.")] = []
    max_age_days: Annotated[float, msgspec.Meta(gt=0, le=1e6, description="Only items that are this new.")] = 0
    where: Annotated[str, msgspec.Meta(description="Only items that meet this DuckDB condition, as in a rule.")] = ""
    discipline: Annotated[Name, msgspec.Meta(description="For popular, trending and search: among these readers.")] = ""
    item_id: Annotated[str, msgspec.Meta(max_length=1000, description='The item on the screen, for "read next".')] = ""


_COMMON = [name for name in _Query.__struct_fields__ if name != "item_id"]
_REPEATABLE = ("exclude", "category", "language")


@lru_cache(maxsize=256)  # A client's requests differ in their paths more than in their queries.
def _parsed(query_string: bytes, own: tuple[str, ...]) -> _Query:
    """Parse a query string. Litestar's handling of ten parameters would cost as much as making the list."""
    _refuse_unknown(query_string, [*_COMMON, *own])
    given: dict[str, Any] = {}
    for name, value in parse_qsl(query_string.decode(errors="replace")):
        if name in _REPEATABLE:
            # An id may hold a comma, so a value with one counts both whole and in parts.
            given.setdefault(name, []).extend([value, *value.split(",")] if "," in value else [value])
        elif name == "where" and name in given:
            raise ValidationException("`where` can be given once. Join the conditions with AND.")
        else:
            given[name] = value
    try:
        return msgspec.convert(given, _Query, strict=False)
    except msgspec.ValidationError as error:
        raise ValidationException(str(error).replace("`$.", "`")) from error


def _refuse_unknown(query_string: bytes, known: list[str]) -> None:
    """Refuse an unknown parameter, since ignoring a misspelt filter would give an unfiltered list."""
    for name, _ in parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True):
        if name not in known:
            mistake = unknown("parameter", name[:100], known)
            raise ValidationException(f"The query has an {mistake}{'' if known else '; this route takes none'}.")


def refuse_parameters(request: AnyRequest, *known: str) -> None:
    """Refuse any query parameter but these."""
    _refuse_unknown(request.scope["query_string"], list(known))


def query_of(request: AnyRequest, user_id: str | None = None, *, own: tuple[str, ...] = ()) -> Query:
    """`own` names the parameters that the route reads itself."""
    query = _parsed(request.scope["query_string"], own)
    return Query(
        limit=query.limit,
        cursor=Cursor.decode(query.cursor) if query.cursor else None,
        client=query.client or None,
        device=query.device or None,
        user_id=user_id or query.user_id or None,
        exclude=query.exclude,
        filters=Filters(tuple(query.category), tuple(query.language), query.max_age_days or None),
        where=query.where or None,
        discipline=query.discipline or None,
        item_ids=(query.item_id,) if query.item_id else (),
        is_under_article=bool(query.item_id),
    )


class ListOperation(Operation):
    """Adds the parameters to a route's OpenAPI description."""

    names: ClassVar[list[str]] = _COMMON

    def __init__(self, **described: Any) -> None:
        super().__init__(**described)
        own = {parameter.name for parameter in self.parameters or () if isinstance(parameter, Parameter)}
        fields = msgspec.json.schema(_Query)["$defs"]["_Query"]["properties"]
        self.parameters = [
            *(self.parameters or ()),
            *(_parameter(name, field) for name, field in fields.items() if name in self.names and name not in own),
        ]


class ReadNextOperation(ListOperation):
    names: ClassVar[list[str]] = [*_COMMON, "item_id"]


def _parameter(name: str, field: dict[str, Any]) -> Parameter:
    schema = Schema(
        type=OpenAPIType(field["type"]),
        items=Schema(type=OpenAPIType.STRING) if "items" in field else None,
        default=field.get("default") or None,
        minimum=field.get("minimum"),
        exclusive_minimum=field.get("exclusiveMinimum"),
        maximum=field.get("maximum"),
        max_length=field.get("maxLength"),
        max_items=field.get("maxItems"),
    )
    return Parameter(name, "query", schema, description=field.get("description"))
