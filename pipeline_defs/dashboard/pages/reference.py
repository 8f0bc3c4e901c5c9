"""The API's reference, drawn on the server from its OpenAPI document, so that it needs no CDN."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response

from pipeline_defs.dashboard.rendering import render

router = APIRouter()

_Schema = Mapping[str, Any]


@dataclass(frozen=True)
class _Field:
    name: str
    kind: str
    description: str
    is_required: bool = False


@dataclass(frozen=True)
class _Operation:
    method: str
    path: str
    description: str
    inputs: list[_Field]
    answer: str | None


@router.get("/docs")
def reference(request: Request) -> Response:
    document = request.app.openapi()
    schemas = document["components"]["schemas"]
    sections = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            sections[operation["tags"][0]].append(_operation(method, path, operation, schemas))
    records = {
        name: (schema.get("description", ""), _fields(schema, schemas))
        for name, schema in schemas.items()
        if "properties" in schema and not name.startswith("Page_")
    }
    return render(request, "reference.html", sections=sections, records=records)


def _operation(method: str, path: str, operation: _Schema, schemas: _Schema) -> _Operation:
    inputs = [
        _Field(
            f"{each['name']} ({each['in']})",
            _kind(each["schema"], schemas),
            each.get("description", ""),
            each.get("required", False),
        )
        for each in operation.get("parameters", [])
    ]
    if body := _json_of(operation.get("requestBody", {})):
        inputs += _fields(schemas[_name(body)], schemas, " (JSON)")
    answer = _json_of(operation["responses"].get("200", {}))
    return _Operation(
        method.upper(), path, operation["description"], inputs, answer and _kind(answer, schemas)
    )


def _json_of(message: _Schema) -> Any:
    return message.get("content", {}).get("application/json", {}).get("schema")


def _fields(schema: _Schema, schemas: _Schema, place: str = "") -> list[_Field]:
    required = schema.get("required", ()) if place else ()
    return [
        _Field(name + place, _kind(field, schemas), field.get("description", ""), name in required)
        for name, field in schema["properties"].items()
    ]


def _kind(schema: _Schema, schemas: _Schema) -> str:
    """A type in a few words, such as `list of Offer` or `asc | desc`."""
    match schema:
        case {"$ref": _}:
            named = schemas[_name(schema)]
            if _name(schema).startswith("Page_"):
                return f"page of {_name(named['properties']['items']['items'])}"
            return _kind(named, schemas) if "enum" in named else _name(schema)
        case {"anyOf": choices}:
            return " | ".join(_kind(choice, schemas) for choice in choices)
        case {"enum": values}:
            return " | ".join(values)
        case {"const": value}:
            return str(value)
        case {"items": each}:
            return f"list of {_kind(each, schemas)}"
    return str(schema.get("format") or schema.get("type", "anything"))


def _name(reference: _Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]
