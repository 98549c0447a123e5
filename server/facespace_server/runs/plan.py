"""What a run is to do. Its plan is stored with it, so that another replica can take it over."""

from dataclasses import dataclass

from facespace_server.recognition.recipe import CheckedRecipe
from facespace_store.runs import Cause, RunRow


@dataclass(frozen=True)
class Training:
    """Fit a new model."""

    recipe: CheckedRecipe
    activate: bool = True
    awaited_networks: tuple[str, ...] = ()  # For the model to remember.


@dataclass(frozen=True)
class Rollback:
    """Put a stored model back in service. Version 0 is the one before the active model."""

    version: int


@dataclass(frozen=True)
class Recalibration:
    """Give the active model a new calibration. Its fit, its version and its pin stay."""

    version: int


Plan = Training | Rollback | Recalibration


def plan_of(run: RunRow) -> Plan:
    match run.cause:
        case Cause.ROLLBACK:
            return Rollback(**run.plan)
        case Cause.CALIBRATION:
            return Recalibration(**run.plan)
    awaited = tuple(run.plan.get("awaited_networks", ()))
    return Training(CheckedRecipe(**run.plan["recipe"]), run.plan["activate"], awaited)
