"""Complete the document that Litestar derives from the handlers, so that a new route needs to declare nothing more."""

from typing import Any

from serving.openapi import errors, examples

_SUBJECTS = {
    "lists": "Ask for recommendations, charts and search results.",
    "events": "Tell Suggestry what readers did, and with which list.",
    "items": "Keep the catalogue up to date.",
    "users": "Profiles, follows, visitors, signed links and erasure.",
    "rules": "Pin, boost, cap and exclude items.",
    "experiments": "Split a client's readers among variants, and read the result.",
    "operations": "Health, metrics, continuous queries and traces.",
}
_SUBJECT_OF_NOUN = {"feedback": "events", "traces": "operations", "streams": "operations"}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    """The document with each operation's subject, scope, errors and examples."""
    subjects = set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            subjects.add(subject := _subject(path, operation))
            operation["tags"] = [subject]
            operation["description"] = f"{operation.get('description', '')}\n\n{_access(operation)}".strip()
            operation["responses"] = _successes(operation) | errors.of_operation(method, path, operation)
            examples.add_to(method, path, operation)
    document["components"]["schemas"]["Problem"] = errors.PROBLEM
    document["components"]["responses"] = errors.responses()
    document["tags"] = [{"name": name, "description": text} for name, text in _SUBJECTS.items() if name in subjects]
    return document


def _subject(path: str, operation: dict[str, Any]) -> str:
    if not path.startswith("/v1/"):
        return "operations"
    if any(parameter["name"] == "cursor" for parameter in operation.get("parameters", ())):
        return "lists"
    noun = path.split("/")[2]
    return _SUBJECT_OF_NOUN.get(noun, noun)


def _access(operation: dict[str, Any]) -> str:
    scope = errors.scope_of(operation)
    return f"It needs a key with the `{scope}` scope." if scope else "It needs no key."


def _successes(operation: dict[str, Any]) -> dict[str, Any]:
    successes = {status: response for status, response in operation["responses"].items() if int(status) < 400}
    for response in successes.values():
        for content in response.get("content", {}).values():
            if "oneOf" in content.get("schema", {}):  # An answer with no lists in it fits each of its forms.
                content["schema"]["anyOf"] = content["schema"].pop("oneOf")
    return successes
