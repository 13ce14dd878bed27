"""A candidate's review, as a terminal shows it."""

from itertools import zip_longest

from cli.output import count, print_table, say, say_wrapped
from suggestry.pipeline.review import Review
from suggestry.pipeline.samples import LIST_LENGTH, Sample
from suggestry.releases.gate import Status

_BRIEF = 3


def print_review(review: Review, *, everything: bool) -> None:
    say_wrapped(review.summary, style="bold")
    for line in filter(None, [review.choices.obstacle, *review.warnings]):
        say_wrapped(line)
    _print_choices(review)
    _print_changes(review)
    _print_checks(review, everything=everything)
    depth = LIST_LENGTH if everything else _BRIEF
    _heading(f"Most shown, on the first pages of {count(review.panel, 'reader')}")
    rows = [(each.title, f"{each.candidate:.0%}", _share(each.live)) for each in review.most_shown[:depth]]
    print_table(["Item", "Candidate", "Live"], rows, wrap=["Item"])
    users = review.samples[:-1]
    for sample in users if everything else users[:1]:
        _print_sample(f"User {sample.user_id}", sample, depth, with_history=True)
    print_public_samples(review, depth, pages=None if everything else 1)
    if not everything:
        say_wrapped("\n`suggestry review --all` prints every check and sample.")


def print_public_samples(review: Review, depth: int, pages: int | None = None) -> None:
    """Print what a new visitor gets on the front page, and under some articles."""
    _print_sample("A new visitor", review.samples[-1], depth)
    for sample in review.read_next[:pages]:
        _print_sample(f"Read next, under “{sample.history[0].title}”", sample, depth)


def _print_choices(review: Review) -> None:
    choices, overturns = review.choices, review.status is Status.REJECTED
    if choices.approve:
        options = [f"--waive {name}" for name in choices.waivers] + ["--by NAME"] * overturns
        say("  " + " ".join(["suggestry approve", review.candidate, *options, *["--why TEXT"] * bool(options)]))
    if choices.reject:
        say(f"  suggestry reject {review.candidate} --why TEXT")


def _print_changes(review: Review) -> None:
    if review.changes:
        _heading(f"Since the live release, {review.live}")
        for part, lines in vars(review.changes).items():
            say_wrapped(f"{part.capitalize()}: {'; '.join(lines) or 'no change'}")
    say()
    rows = [
        (each.name, each.show(each.live), f"{each.show(each.candidate)} {each.trend}".strip(), each.meaning)
        for each in review.effects
    ]
    print_table(["Lists", "Live", "Candidate", "Measure"], rows, wrap=["Lists", "Measure"])


def _print_checks(review: Review, *, everything: bool) -> None:
    _heading(f"Checks: {sum(each.passed for each in review.verdicts)} of {len(review.verdicts)} passed")
    # The summary of a blocked candidate has already given its failures.
    told = review.status is Status.BLOCKED
    shown = [each for each in review.verdicts if everything or each.warns or (each.blocks and not told)]
    if shown:
        rows = [(each.name, each.outcome, each.detail) for each in sorted(shown, key=lambda each: each.passed)]
        print_table(["Check", "Result", "Detail"], rows, wrap=["Check", "Detail"])


def _print_sample(title: str, sample: Sample, depth: int, *, with_history: bool = False) -> None:
    columns = {"History": [line.title + (line.note and f" ({line.note})") for line in sample.history]}
    columns |= {"Candidate": [line.title for line in sample.candidate], "Live": [line.title for line in sample.live]}
    columns = {name: lines[:depth] for name, lines in columns.items() if lines and (with_history or name != "History")}
    _heading(title)
    rows = [(place, *row) for place, row in enumerate(zip_longest(*columns.values(), fillvalue=""), 1)]
    if rows:
        print_table(["", *columns], rows, wrap=list(columns))
    else:
        say("No list.")


def _heading(text: str) -> None:
    say_wrapped(f"\n{text}", style="bold")


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
