"""Checks recorded REST traffic against Discord's OpenAPI description, the one argument.

Reads a JSON list of exchanges from standard input and prints a JSON list of violations.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

Json = dict[str, Any]


class Description:
    def __init__(self, document: Json) -> None:
        self.document = document
        formats = Draft202012Validator.FORMAT_CHECKER
        self.validator = Draft202012Validator(document, format_checker=formats)

    def violations(self, exchange: Json) -> Iterator[str]:
        item, in_path = self.path_item(exchange["path"])
        operation = item.get(exchange["method"].lower())
        if operation is None:
            yield "no such operation"
            return
        if {} not in operation["security"] and not exchange["authorized"]:
            yield "needs a credential"
        declared = item.get("parameters", []) + operation.get("parameters", [])
        yield from self.parameters(declared, in_path | exchange["query"])
        if "requestBody" in operation:
            yield from self.request(operation["requestBody"]["content"], exchange)
        yield from self.response(operation["responses"], exchange)

    def path_item(self, path: str) -> tuple[Json, Json]:
        """A literal segment, such as @me, wins over a parameter."""
        for template in sorted(self.document["paths"], key=lambda it: it.count("{")):
            if match := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template), path):
                return self.document["paths"][template], match.groupdict()
        return {}, {}

    def parameters(self, declared: list[Json], given: Json) -> Iterator[str]:
        schemas = {parameter["name"]: parameter["schema"] for parameter in declared}
        for name, text in given.items():
            if name in schemas:
                yield from self.text(f"parameter {name}", schemas[name], text)
            else:
                yield f"parameter {name} is not described"

    def request(self, content: Json, exchange: Json) -> Iterator[str]:
        schema = content["multipart/form-data" if exchange["files"] else "application/json"]["schema"]
        yield from self.value("request", schema, exchange["request"])
        # The schemas allow unknown members, which would hide a misspelt one.
        for name in sorted(exchange["request"].keys() - set(self.members(schema))):
            yield f"request $.{name} is not described"

    def response(self, responses: Json, exchange: Json) -> Iterator[str]:
        status = str(exchange["status"])
        described = self.resolved(responses.get(status) or responses.get(f"{status[0]}XX", {}))
        if not described:
            yield f"no such status as {status}"
        for name, header in described.get("headers", {}).items():
            if text := exchange["headers"].get(name.lower()):
                yield from self.text(f"header {name}", self.resolved(header)["schema"], text)
        if "content" in described:
            schema = described["content"]["application/json"]["schema"]
            yield from self.value("response", schema, exchange["response"])

    def text(self, what: str, schema: Json, text: str) -> Iterator[str]:
        is_typed = self.resolved(schema).get("type") in ("integer", "number", "boolean")
        is_literal = re.fullmatch(r"true|false|-?\d+(\.\d+)?", text)
        return self.value(what, schema, json.loads(text) if is_typed and is_literal else text)

    def value(self, what: str, schema: Json, value: Any) -> Iterator[str]:
        for error in self.validator.evolve(schema=schema).iter_errors(value):
            yield f"{what} {error.json_path}: {error.message[:200]}"

    def members(self, schema: Json) -> Iterator[str]:
        schema = self.resolved(schema)
        yield from schema.get("properties", {})
        for part in schema.get("allOf", []) + schema.get("anyOf", []):
            yield from self.members(part)

    def resolved(self, node: Json) -> Json:
        if "$ref" not in node:
            return node
        _, components, section, name = node["$ref"].split("/")
        return self.document[components][section][name]


def main() -> None:
    description = Description(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    found = [
        f"{exchange['method']} {exchange['path']}: {violation}"
        for exchange in json.load(sys.stdin)
        for violation in description.violations(exchange)
    ]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
