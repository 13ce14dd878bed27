"""`rules`, with which editors change what lists show."""

import json
import time
from typing import Annotated, Any

import typer

from cli.output import AsJson, print_json, print_table, say
from suggestry.core.account import account_name

commands = typer.Typer()
rules = typer.Typer(help="Exclude, require, boost, pin and cap items, with no build.", no_args_is_help=True)
commands.add_typer(rules, name="rules")

RuleId = Annotated[str, typer.Argument(metavar="ID", help="A name of your choice for the rule.")]
Who = Annotated[
    str, typer.Option("--by", default_factory=account_name, show_default="this account", help="Who makes the change.")
]
Seen = Annotated[
    int | None,
    typer.Option(
        "--if-version", min=0, help="Refuse unless `rules list` has the rule at this version. 0 is a new rule."
    ),
]
_TIME = "A time with its zone, such as 2027-03-01T18:00:00Z."


@rules.command("set")
def set_(
    rule_id: RuleId,
    action: Annotated[str, typer.Argument(help="exclude, require, boost, pin or cap.")],
    who: Who,
    where: Annotated[str | None, typer.Option(help="To exclude, require or boost: a DuckDB condition.")] = None,
    factor: Annotated[float | None, typer.Option(help="To boost: what scores are multiplied by.")] = None,
    item_id: Annotated[str | None, typer.Option(help="To pin: the item.")] = None,
    position: Annotated[int | None, typer.Option(help="To pin: its rank.", show_default="1")] = None,
    column: Annotated[str | None, typer.Option(help="To cap: the column to count by.")] = None,
    most: Annotated[int | None, typer.Option(help="To cap: how many items may share a value.")] = None,
    client: Annotated[
        str | None, typer.Option(help="Only this client's lists, or a family's, such as 'daily-*'.", show_default="all")
    ] = None,
    readers: Annotated[
        str | None, typer.Option(help="Only for the readers who meet this DuckDB condition.", show_default="all")
    ] = None,
    since: Annotated[str | None, typer.Option("--from", help=_TIME, show_default="now")] = None,
    until: Annotated[str | None, typer.Option(help=_TIME, show_default="never")] = None,
    seen: Seen = None,
) -> None:
    """Save a rule, in place of any with this id. Running services follow it at once."""
    import asyncio
    from contextlib import closing

    from suggestry.delivery.console.rules import put_rule
    from suggestry.delivery.worker import Worker
    from suggestry.recommend.rules.actions import rule_of
    from suggestry.site.home import Home

    given = {"action": action, "where": where, "factor": factor, "item_id": item_id, "position": position}
    given |= {"by": column, "most": most, "client": client, "readers": readers, "from": since, "until": until}
    rule = rule_of({name: value for name, value in given.items() if value is not None})
    with closing(Worker(Home())) as worker:
        worker.refresh()
        asyncio.run(put_rule(worker, rule_id, rule, who, seen))
    say("The rule is saved.")


@rules.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the rules, with who last changed each."""
    from suggestry.recommend.rules.store import list_rules
    from suggestry.site.home import Home

    with Home().state.read() as db:
        _print("rules", [each.as_json() for each in list_rules(db)], as_json)


@rules.command()
def history(rule_id: RuleId, as_json: AsJson = False) -> None:
    """List each version of a rule, newest first."""
    from suggestry.recommend.rules.store import rule_history
    from suggestry.site.home import Home

    with Home().state.read() as db:
        _print("changes", [each.as_json() for each in rule_history(db, rule_id)], as_json)


@rules.command()
def delete(rule_id: RuleId, who: Who, seen: Seen = None) -> None:
    """Delete a rule. `undo` brings it back."""
    from suggestry.recommend.rules.store import delete_rule
    from suggestry.site.home import Home

    with Home().state.write() as db:
        delete_rule(db, rule_id, who, time.time(), seen)
    say("The rule is deleted.")


@rules.command()
def undo(rule_id: RuleId, who: Who, seen: Seen = None) -> None:
    """Put a rule back as it was before its last change."""
    from suggestry.recommend.rules.store import undo_change
    from suggestry.site.home import Home

    with Home().state.write() as db:
        restored = undo_change(db, rule_id, who, time.time(), seen).as_json()
    say(f"The rule is now: {_in_words(restored)}")


def _print(name: str, found: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({name: found})
    else:
        rows = [(each["id"], each["version"], each["at"], each["who"], _in_words(each)) for each in found]
        print_table(["Id", "Version", "Changed (UTC)", "By", "Rule"], rows, wrap=["Rule"])


def _in_words(rule: dict[str, Any]) -> str:
    names = (name for name in rule if name not in ("id", "version", "at", "who", "action", "deleted"))
    terms = (f"{name}={json.dumps(rule[name], ensure_ascii=False)}" for name in names)
    return " ".join([rule.get("action", "deleted"), *terms])
