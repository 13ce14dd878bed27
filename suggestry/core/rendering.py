"""Jinja rendering of the review page, the evaluation report and the digest."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

_TEMPLATES = Environment(loader=PackageLoader("suggestry"), autoescape=select_autoescape(), undefined=StrictUndefined)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
