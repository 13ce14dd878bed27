"""The pages for the team: the review and the evaluation report."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(loader=PackageLoader("suggestry"), autoescape=True, undefined=StrictUndefined)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
