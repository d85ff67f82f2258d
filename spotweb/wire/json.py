"""The API speaks JSON and nothing else, whatever the headers say: `curl -d` calls its body a form."""

from collections.abc import Iterable
from typing import IO, Any

import orjson
from rest_framework import negotiation, parsers, renderers
from rest_framework.exceptions import ParseError
from rest_framework.request import Request

MAX_DEPTH = 16


class Parser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            body = orjson.loads(stream.read().decode("utf-8-sig"))
        except ValueError as error:
            raise ParseError(f"The body is not valid JSON: {error}") from error
        if not isinstance(body, dict):
            raise ParseError("The body must be a JSON object.")
        level: list[Any] = [body]
        for _ in range(MAX_DEPTH):
            values = (item.values() if isinstance(item, dict) else item for item in level)
            level = [value for group in values for value in group if isinstance(value, dict | list)]
        if level:
            raise ParseError(f"The body is nested more than {MAX_DEPTH} levels deep.")
        return body


class Renderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else orjson.dumps(data, default=str, option=orjson.OPT_NON_STR_KEYS)


class AlwaysJson(negotiation.BaseContentNegotiation):
    def select_parser(self, request: Request, parsers: Iterable[Any]) -> Any:
        return next(iter(parsers))

    def select_renderer(self, request: Request, renderers: Iterable[Any], format_suffix: str | None = None) -> Any:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
