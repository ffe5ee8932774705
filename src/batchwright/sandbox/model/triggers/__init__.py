"""What submits jobs on somebody's behalf: EventBridge rules, schedules and pipes."""

from batchwright.sandbox.model.triggers import pipes, rules, schedules

__all__ = ["pipes", "rules", "schedules"]
