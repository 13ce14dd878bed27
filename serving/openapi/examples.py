"""Examples of requests and answers. The tests send each request, and hold each answer to its schema."""

from typing import Any

_TOKEN = "NZr2qg17Auo"
_PARAMETERS = {
    "user_id": "ada",
    "followed_id": "grace",
    "visitor_id": "cookie-7f3a",
    "item_id": "42",
    "rule_id": "front-page",
    "experiment_id": "first-test",
    "token": _TOKEN,
    "q": "pollen",
}
_ITEM = {
    "title": "Pollen limitation across latitudes",
    "tags": ["pollination"],
    "categories": ["Ecology"],
    "language": "en",
    "published": "2024-03-01T00:00:00Z",
    "url": "https://example.org/articles/42",
}
_PROFILE = {"discipline": "Ecology", "interests": ["pollination", "urban plants"]}

_BODIES: dict[str, dict[str, Any]] = {
    "post /v1/recommendations": {"A visit, oldest item first": {"item_ids": ["17", "42"]}},
    "post /v1/lists": {
        "An article's page": {
            "user_id": "ada",
            "item_id": "42",
            "lists": [{"list": "read-next", "limit": 4, "client": "article"}, {"list": "trending", "limit": 5}],
        }
    },
    "post /v1/events": {
        "A click on a list's item, with the list's trace token": [
            {"user_id": "ada", "item_id": "42", "event": "click", "trace_token": _TOKEN}
        ],
        "The items that a list showed": [
            {"user_id": "ada", "item_id": item_id, "event": "displayed", "trace_token": _TOKEN}
            for item_id in ("42", "17")
        ],
        "A visitor's page view": [{"visitor_id": "cookie-7f3a", "item_id": "42", "event": "view"}],
        "A rating, with its own id and time": [
            {"user_id": "ada", "item_id": "42", "rating": 4, "event_id": "r-1", "timestamp": "2024-03-02T09:30:00Z"}
        ],
    },
    "put /v1/items": {"Two items": [{"item_id": "42", **_ITEM}, {"item_id": "17", "title": "Flowering time"}]},
    "patch /v1/items": {
        "A new title for one item, and a takedown": [
            {"item_id": "42", "title": "Pollen limitation"},
            {"item_id": "17", "hidden": True},
        ]
    },
    "put /v1/items/{item_id}": {"An item, with a column of the site's own": _ITEM | {"sponsored": False}},
    "patch /v1/items/{item_id}": {"New tags": {"tags": ["pollination", "bees"]}, "A takedown": {"hidden": True}},
    "put /v1/users/{user_id}": {"A profile": _PROFILE},
    "patch /v1/users/{user_id}": {"New interests": {"interests": ["bees"]}},
    "put /v1/rules/{rule_id}": {
        "Pin an item": {"client": "home", "action": "pin", "item_id": "42", "position": 1},
        "Boost a source": {"action": "boost", "where": "source = 'Investigations'", "factor": 2},
        "Exclude a section": {"client": "home", "action": "exclude", "where": "list_contains(categories, 'Puzzles')"},
        "Require a section": {"client": "sport", "action": "require", "where": "list_contains(categories, 'Sport')"},
        "Cap each category": {"client": "home", "action": "cap", "by": "categories", "most": 2},
    },
    "post /v1/experiments/{experiment_id}/adopt": {"The winner": {"variant": "control"}},
    "put /v1/experiments/{experiment_id}": {
        "Personal lists against the most read": {
            "client": "home",
            "variants": {"control": {"share": 0.5, "baseline": "most_read"}, "personal": {"share": 0.5}},
        }
    },
}

_CARD: dict[str, Any] = {
    "id": "42",
    "href": "/v1/items/42",
    **_ITEM,
    "authors": [],
    "source": None,
    "image": None,
    "metadata": {},
}
_PERSONAL = {
    "trace_token": _TOKEN,
    "release": "9f2c41d07a3e",
    "fallback": False,
    "next_cursor": None,
    "recommendations": [
        {
            "rank": 1,
            "resource": _CARD,
            "reason": {"source": "user_cf", "text": "Readers of “Flowering time” also read this"},
        }
    ],
}
_ANSWERS = {
    "get /v1/users/{user_id}/recommendations": _PERSONAL,
    "post /v1/recommendations": _PERSONAL,
    "post /v1/lists": {"lists": [_PERSONAL]},
    "get /v1/items/{item_id}": _CARD | {"text": None, "author_ids": None, "canonical_id": None},
    "get /v1/users/{user_id}": {"id": "ada", **_PROFILE},
    "post /v1/events": {"accepted": 1, "duplicates": 0, "erased": 0, "unknown_events": {}, "crawlers": 0},
}


def add_to(method: str, path: str, operation: dict[str, Any]) -> None:
    """Optional parameters get none, since the reference would send them with every call."""
    for parameter in operation.get("parameters", ()):
        if parameter["required"] and parameter["name"] in _PARAMETERS:
            parameter["example"] = _PARAMETERS[parameter["name"]]
    if bodies := _BODIES.get(f"{method} {path}"):
        named = {summary: {"summary": summary, "value": body} for summary, body in bodies.items()}
        operation["requestBody"]["content"]["application/json"]["examples"] = named
    if answer := _ANSWERS.get(f"{method} {path}"):
        operation["responses"]["200"]["content"]["application/json"]["example"] = answer
