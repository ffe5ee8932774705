"""What submits jobs on somebody's behalf: EventBridge rules, schedules, pipes and subscribers."""
