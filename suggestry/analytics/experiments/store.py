"""Start, stop and delete experiments, adopt their variants, and read them back."""

from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from suggestry.analytics.experiments.definition import MAX_NAME_CHARACTERS, BadExperimentError, Experiment, is_name
from suggestry.analytics.experiments.results import Result
from suggestry.core.errors import SuggestryError
from suggestry.core.section import unknown
from suggestry.storage.eventlog.controls import Change, count_changes, current_controls, record_change

MAX_EXPERIMENTS = 200
_KIND = "experiment"


class UnknownExperimentError(SuggestryError):
    def __init__(self) -> None:
        super().__init__("There is no such experiment.")


class ExperimentConflictError(SuggestryError):
    """The change does not fit what is running or adopted already."""


class Adoption(msgspec.Struct, frozen=True):
    """The variant that all of the client's readers get, and who chose it."""

    variant: str
    at: datetime
    who: str


class StartedExperiment(msgspec.Struct, frozen=True):
    id: str
    number: int
    """No other has had it, even with this id. Traces carry it, and it salts the split."""
    experiment: Experiment
    started: datetime
    started_by: str
    stopped: datetime | None = None
    stopped_by: str | None = None
    final: Result | None = None
    """The result, once counting has ended."""
    adoptions: tuple[Adoption, ...] = ()
    """Those that have not been undone, oldest first. Only the last one holds."""

    @property
    def adopted(self) -> Adoption | None:
        return self.adoptions[-1] if self.adoptions else None


_decode = msgspec.json.Decoder(StartedExperiment).decode


def list_experiments(db: Connection) -> list[StartedExperiment]:
    """Those that are running and then the others, newest first."""
    found = [_decode(each.body) for each in current_controls(db, _KIND) if each.body]
    return sorted(found, key=lambda each: (bool(each.stopped), -each.number))


def list_adopted(db: Connection) -> list[StartedExperiment]:
    """The experiments that have an adopted variant, in the order of their adoption."""
    adopted = [(each.adopted.at, each.number, each) for each in list_experiments(db) if each.adopted]
    return [each for _, _, each in sorted(adopted)]


def get_experiment(db: Connection, experiment_id: str) -> StartedExperiment:
    for each in list_experiments(db):
        if each.id == experiment_id:
            return each
    raise UnknownExperimentError


def start_experiment(
    db: Connection, experiment_id: str, experiment: Experiment, who: str, now: float
) -> StartedExperiment:
    """Starting it again changes nothing, so a retry is safe."""
    if not is_name(experiment_id):
        raise BadExperimentError(f"An experiment's name has from 1 to {MAX_NAME_CHARACTERS} printable characters.")
    others = list_experiments(db)
    if same := next((each for each in others if each.id == experiment_id), None):
        if same.stopped:
            raise ExperimentConflictError(f"{same.id!r} has been stopped. Start another, with a new id.")
        if same.experiment != experiment:
            raise ExperimentConflictError(
                f"{same.id!r} is running, and a change would spoil its result. Stop it, and start one with a new id."
            )
        return same
    _require_none_running(others, experiment.client)
    if len(others) >= MAX_EXPERIMENTS:
        raise BadExperimentError(f"A site may have {MAX_EXPERIMENTS} experiments. Delete some that have stopped.")
    started = StartedExperiment(experiment_id, count_changes(db, _KIND) + 1, experiment, _time(now), who)
    return _save(db, started, who, now)


def stop_experiment(db: Connection, experiment_id: str, who: str, now: float) -> StartedExperiment:
    found = get_experiment(db, experiment_id)
    return found if found.stopped else _save(db, replace(found, stopped=_time(now), stopped_by=who), who, now)


def adopt_variant(db: Connection, experiment_id: str, variant: str, who: str, now: float) -> StartedExperiment:
    """Stop the experiment, and give one variant to all of its client's readers. A retry changes nothing."""
    found = get_experiment(db, experiment_id)
    if variant not in (variants := found.experiment.variants):
        raise BadExperimentError(f"There is an {unknown('variant', variant[:MAX_NAME_CHARACTERS], list(variants))}.")
    if found.adopted and found.adopted.variant == variant:
        return found
    if found.stopped:
        _require_none_running(list_experiments(db), found.experiment.client)
    else:
        found = replace(found, stopped=_time(now), stopped_by=who)
    return _save(db, replace(found, adoptions=(*found.adoptions, Adoption(variant, _time(now), who))), who, now)


def undo_adoption(db: Connection, experiment_id: str, variant: str | None, who: str, now: float) -> StartedExperiment:
    """Go back to the variant that was adopted before, or to none. Refused if `variant` is not the adopted one."""
    found = get_experiment(db, experiment_id)
    if not (adopted := found.adopted):
        return found
    if variant not in (None, adopted.variant):
        raise ExperimentConflictError(
            f"Nothing was undone, because the adopted variant is now {adopted.variant!r}, which {adopted.who} chose."
        )
    _require_none_running(list_experiments(db), found.experiment.client)
    return _save(db, replace(found, adoptions=found.adoptions[:-1]), who, now)


def delete_experiment(db: Connection, experiment_id: str, who: str, now: float) -> None:
    if adopted := get_experiment(db, experiment_id).adopted:
        raise ExperimentConflictError(
            f"Readers get this experiment's variant {adopted.variant!r}. Undo its adoption first."
        )
    record_change(db, _KIND, Change(experiment_id, None, who, _time(now)))


def keep_result(db: Connection, number: int, result: Result, now: float) -> None:
    """End an experiment's counting, unless it has been deleted or another worker has done so."""
    for each in list_experiments(db):
        if each.number == number and not each.final:
            _save(db, replace(each, final=result), "suggestry", now)


def _require_none_running(experiments: list[StartedExperiment], client: str) -> None:
    for each in experiments:
        if each.experiment.client == client and not each.stopped:
            raise ExperimentConflictError(f"The client {client!r} is in {each.id!r}. Stop that first.")


def _save(db: Connection, started: StartedExperiment, who: str, now: float) -> StartedExperiment:
    record_change(db, _KIND, Change(started.id, msgspec.json.encode(started).decode(), who, _time(now)))
    return started


def _time(now: float) -> datetime:
    return datetime.fromtimestamp(now, UTC)
