"""The service's OpenAPI 3.1 description. Its tasks, outcomes and reasons are those of the bundle in use."""

from __future__ import annotations

from typing import Any

from ..bundle.manifest import BundleManifest
from ..photo.raster import MAX_MICRONS_PER_PX, MIN_MICRONS_PER_PX
from ..results.examine import ORIENTATIONS

Schema = dict[str, Any]

_TEXT, _NUMBER, _INTEGER, _FLAG = ({"type": kind} for kind in ("string", "number", "integer", "boolean"))
_ERRORS = {
    400: "A query parameter is unknown, or has a value that cannot work; or the request is malformed.",
    403: "The request comes from a web page, or names another host.",
    408: "The upload stopped before its end.",
    413: "The upload is over the size limit.",
    415: "The body is a form or JSON, and not the photo's own bytes.",
    422: "The photo cannot be read, or is refused.",
    500: "The screening failed.",
    503: "The service is busy or stopping. Try again after the seconds in Retry-After.",
}


def describe(manifest: BundleManifest) -> Schema:
    scale = _NUMBER | {"minimum": MIN_MICRONS_PER_PX, "maximum": MAX_MICRONS_PER_PX}
    query = {
        "eye": ("Which eye the photo shows.", _one_of(list(filter(None, manifest.labels["eyes"])))),
        "orientation": ("Inverted, if the lens turns the photo by 180 degrees.", _one_of(list(ORIENTATIONS))),
        "tasks": ("Limits the work. By default, every task runs.", _list(_one_of(list(manifest.tasks)))),
        "microns_per_px": ("The scale on the retina.", scale),
    }
    screen = {
        "operationId": "screen",
        "summary": "Screen one photo.",
        "parameters": [
            {"name": name, "in": "query", "description": text, "schema": schema}
            for name, (text, schema) in query.items()
        ],
        "requestBody": {
            "description": "The photo file's bytes. Its format is told from them.",
            "required": True,
            "content": {"application/octet-stream": {"schema": _TEXT | {"format": "binary"}}},
        },
        "responses": _responses("Result", "The result, whatever its outcome.", *_ERRORS),
    }
    health = {
        "operationId": "health",
        "summary": "Whether the service can screen.",
        "responses": _responses("Health", "The device has passed the golden case.", 403, 503),
    }
    schemas = {
        "Result": _result(manifest.labels),
        "Health": _record(
            status=_one_of(["ok"]), kind=_TEXT, bundle_sha256=_TEXT, backend=_TEXT, queued=_INTEGER
        ),
        "Error": _record(error=_TEXT),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "EdgeRetina", "version": "1", "summary": "Offline screening of eye photographs."},
        "paths": {"/screen": {"post": screen}, "/health": {"get": health}},
        "components": {"schemas": schemas},
    }


def _result(labels: dict[str, Any]) -> Schema:
    """`Result.to_dict()`."""
    eye, point = _or_null(_one_of(list(filter(None, labels["eyes"])))), _list(_NUMBER)
    return _record(
        source=_TEXT,
        width=_INTEGER,
        height=_INTEGER,
        outcome=_or_null(_one_of(list(filter(None, labels["outcomes"])))),
        explanation=_or_null(_TEXT),
        limited_to=_or_null(_list(_TEXT)),
        urgent=_FLAG,
        dr_grade=_or_null(_INTEGER),
        quality=_record(score=_NUMBER, reasons=_list(_one_of(labels["reasons"])), advice=_list(_TEXT)),
        diseases=_by_name(_record(probability=_NUMBER, flagged=_FLAG)),
        vessels=_or_null(_record(fraction=_NUMBER)),
        lesions=_or_null(_record(counts=_by_name(_INTEGER))),
        disc=_or_null(_record(center=point, diameter_px=_NUMBER, cup_to_disc_ratio=_NUMBER)),
        fovea=_or_null(point),
        eye=eye,
        eye_seen=eye,
        measurements=_by_name(_record(value=_or_null(_NUMBER), unit=_TEXT, reason=_or_null(_TEXT))),
        outputs=_by_name({}),
        field_box=_list(_NUMBER),
        backend=_TEXT,
        bundle_sha256=_TEXT,
    )


def _responses(schema: str, meaning: str, *errors: int) -> Schema:
    answers = {200: (meaning, schema)} | {status: (_ERRORS[status], "Error") for status in errors}
    return {
        str(status): {
            "description": text,
            "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}},
        }
        for status, (text, name) in answers.items()
    }


def _record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _by_name(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _one_of(names: list[str]) -> Schema:
    return _TEXT | {"enum": names}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}
