"""Writes the reference pages on settings and commands from the code: `python -m docs.generate`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from cli.main import app
from suggestry.core.section import Section
from suggestry.site.settings import Settings

REFERENCE = Path(__file__).with_name("reference")
MARK = "<!-- The rest of this page comes from the code. To update it, run `python -m docs.generate`. -->\n"
_TYPES = {"string": "text", "array": "list", "object": "table"}
_BOUNDS = {"exclusiveMinimum": "over", "minimum": "from", "maximum": "up to"}


def pages() -> dict[Path, str]:
    """Each page as it should be: what is written above its mark, and then what the code says."""
    generated = {
        REFERENCE / "settings.md": _settings(),
        REFERENCE / "commands.md": _commands(typer.main.get_command(app)),
    }
    return {
        path: "\n".join([path.read_text("utf-8").partition(MARK)[0] + MARK, "\n\n".join(blocks), ""])
        for path, blocks in generated.items()
    }


def _settings() -> Iterator[str]:
    introductions = _docstrings(Settings)
    for name in Settings.model_fields:
        yield f"## {name}"
        if name in introductions:
            yield introductions[name]
        # Tables of one class, as the inbox has for each kind of data, are described together.
        for section, tables in groupby(_tables(name, getattr(Settings(), name)), key=lambda table: table[1]):
            if rows := list(_keys(section)):
                if (paths := [path for path, _ in tables]) != [name]:
                    yield ", ".join(f"`[{path}]`" for path in paths)
                yield _table(["Key", "Type", "Default", "Meaning"], rows)


def _tables(path: str, default: Any) -> Iterator[tuple[str, type[Section]]]:
    """The TOML tables at a path and under it, each with its class."""
    if path == "models":
        yield from ((f"models.{name}", type(model.settings)) for name, model in default.items())
    elif path == "clients":
        yield "clients.NAME", get_args(Settings.model_fields[path].annotation)[1]
    elif isinstance(default, Section):
        yield path, type(default)
        for name, value in default:
            yield from _tables(f"{path}.{name}", value)


def _keys(section: type[Section]) -> Iterator[list[str]]:
    meanings = _docstrings(section)
    for name, field in section.model_fields.items():
        if not isinstance(default := field.get_default(call_default_factory=True), Section):
            if name not in meanings:
                raise ValueError(f"{section.__name__}.{name} needs a docstring, for the settings page.")
            shown = "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
            yield [f"`{name}`", _type(field), shown, meanings[name]]


def _type(field: FieldInfo) -> str:
    """A field's choices, or else its type and bounds."""
    schema = TypeAdapter(field.rebuild_annotation()).json_schema()
    schema |= schema.get("anyOf", [{}])[0]  # An optional field is its type, or null.
    if "enum" in schema:
        return ", ".join(f'`"{choice}"`' for choice in schema["enum"])
    bounds = [f"{words} {schema[key]:,g}" for key, words in _BOUNDS.items() if key in schema]
    return " ".join([_TYPES.get(schema["type"], schema["type"]), *bounds])


def _docstrings(section: type[Section]) -> dict[str, str]:
    """The docstring under each field. Pydantic can read these too, but would do so at every start of the program."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(Section)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = " ".join(text.split())
    return found


def _commands(group: Any, path: str = "suggestry") -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path} {name}")
            continue
        context = typer.Context(command)
        options = [each for each in command.params if each.param_type_name == "option"]
        usage = [_argument(each) for each in command.params if each.param_type_name == "argument"]
        usage += [_parameter(each, context)[0] for each in options if each.required]
        usage += ["[--json]" for each in options if "--json" in each.opts]
        summary = " ".join(command.help.split())
        yield f"## {path} {name}"
        yield f"`{' '.join([*path.split()[1:], name, *usage])}`: {summary}" if usage else summary
        described = (_parameter(each, context) for each in command.params if "--json" not in each.opts)
        if lines := [f"- `{written}`: {meaning}" for written, meaning in described if meaning]:
            yield "\n".join(lines)


def _argument(argument: Any) -> str:
    name = (argument.metavar or argument.name).upper().removesuffix("...") + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"


def _parameter(parameter: Any, context: typer.Context) -> tuple[str, str]:
    """How an argument or an option is written, and what it means."""
    usage, _ = parameter.get_help_record(context)
    kind = usage.partition("<")[2].removesuffix(">")  # Such as `int range`, or the choices as `a|b`.
    meaning = [parameter.help] if parameter.help else []
    if "|" in kind:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in kind.split('|'))}.")
    if parameter.param_type_name == "argument":
        return _argument(parameter).strip("[]"), " ".join(meaning)
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    if parameter.required:
        meaning.append("Required.")
    elif default and not parameter.is_flag:
        meaning.append(f"Default: {default}.")
    return usage.partition(" <")[0] + " VALUE" * bool(kind), " ".join(meaning)


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
