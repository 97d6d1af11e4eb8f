"""CronJobs."""

from typing import Any

from berth import api
from berth.conventions.schedules import Schedule, is_zone
from berth.machinery import objects
from berth_apiserver.rules.errors import Errors, quote
from berth_apiserver.rules.formats import non_negative, one_of
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, Default, fields, kind_rules, validate

# A Job's name has 11 characters more, and becomes a label.
_MAX_NAME = 52


def _schedule(text: str) -> str | None:
    try:
        Schedule(text)
    except ValueError as error:
        return f"{quote(text)} is not a schedule: {error}"
    return None


def _time_zone(name: str) -> str | None:
    return None if is_zone(name) else f"{quote(name)} is not a time zone, such as Europe/Berlin or Etc/UTC"


fields(api.CronJob, spec=ALWAYS)
fields(api.JobTemplateSpec, spec=ALWAYS)
fields(
    api.CronJobSpec,
    schedule=(REQUIRED, _schedule),
    time_zone=_time_zone,
    starting_deadline_seconds=non_negative,
    concurrency_policy=(Default("Allow"), one_of("Allow", "Forbid", "Replace")),
    suspend=Default(False),
    job_template=ALWAYS,
    successful_jobs_history_limit=(Default(3), non_negative),
    failed_jobs_history_limit=(Default(1), non_negative),
)


def _prepare(cron: api.CronJob, _old: Any = None) -> Errors:
    job = cron.spec.job_template.spec
    given = objects.copy(job)
    yield from validate(cron)
    # Undo the Job's defaults, which it gets when it is created. Stored here, they would go stale when the
    # fields that they derive from change.
    given.template.CopyFrom(job.template)
    job.CopyFrom(given)
    if len(cron.metadata.name) > _MAX_NAME:
        yield "metadata.name", f"may have at most {_MAX_NAME} characters, since its Jobs' names are longer"
    if job.HasField("selector") or job.manual_selector:
        yield "spec.jobTemplate.spec.selector", "is generated for each Job: leave it and manualSelector out"


kind_rules(api.CronJob, create=_prepare, update=_prepare, generation=("spec",))
