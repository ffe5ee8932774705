"""What submits jobs on somebody's behalf: EventBridge rules, schedules, pipes and subscribers."""

from batchwright.sandbox.model.triggers import pipes, rules, schedules, subscribers

__all__ = ["pipes", "rules", "schedules", "subscribers"]
