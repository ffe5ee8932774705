"""What is not known about AWS, as settings. Each default is the documented or likely behaviour."""

from dataclasses import dataclass

from batchwright.sandbox.model.read_back import ReadBack


@dataclass(frozen=True, kw_only=True)
class Switches:
    # Job definitions
    deregistration_kills_waiting_jobs: bool = False  # JD8: retries, array children, held jobs
    inactive_revisions_keep_tags: bool = True  # JD4
    empty_blocks_read_back: bool = True  # RB3: `retryStrategy: {}` and `timeout: {}`

    # Compute environments
    detach_kills_jobs: bool = False  # CE26
    resent_field_replaces_instances: bool = False  # CE21
    updating_until_jobs_end: bool = False  # CE16
    update_policy_persists: bool = True  # CE17
    fargate_refuses_update_policy: bool = True  # CE17
    omitted_template_drops_overrides: bool = False  # CE20
    amazon_linux_2_blocked: bool = True  # CE31
    amazon_linux_2_is_default: bool = False  # CE31: as for environments made before January 2026
    template_image_needs_update_flag: bool = True  # CE22: the API reference says so, the guide does not
    burstable_types_refused: bool = True  # CE33: t3 and t3a
    deleting_absent_is_error: bool = False  # ER14: an environment or queue that is already gone

    # Queues, policies and jobs
    invalid_member_blocks_queue_update: bool = True  # JQ3
    updating_member_blocks_queue_update: bool = True  # JQ3
    disabled_member_blocks_queue_update: bool = False  # JQ3
    queue_family_is_fixed: bool = True  # JQ3: EC2, Fargate or EKS
    queue_lists_array_children: bool = False  # JQ16
    jobs_have_task_arns: bool = True  # JQ18
    pull_failure_is_summarised: bool = True  # OP31: otherwise only its attempt shows that it had a host
    pods_show_exit_codes: bool = True  # JQ22: otherwise only the job's `eksAttempts` do
    commands_show_parameters: bool = True  # JQ25: otherwise a job is described with `Ref::name`
    jobs_gain_a_tag: bool = False  # JQ25: `resourceArn`
    log_pages_may_be_empty: bool = False  # the first page of a log that is read from its end
    policy_update_merges: bool = False  # JQ8
    unset_policy_fields_read_as_zero: bool = True  # JQ8

    # Launch templates, Step Functions, triggers and the tagging API
    template_in_use_can_be_deleted: bool = True  # LT4: its environments then go INVALID
    spending_lowers_total: bool = False  # OP23: of a consumable resource that is not replenishable
    step_functions_throttles: bool = True  # SF16
    trigger_retry_uses_old_target: bool = True  # EB6
    every_update_starts_anew: bool = True  # EB8: otherwise only one that enables, or has another expression
    stopping_drops_due_firing: bool = True  # EB13: of a trigger that goes before the firing is delivered
    subscribers_can_call_batch: bool = True  # EB10
    bus_denial_names_kms: bool = True  # EB9: otherwise it reads as a denial of the call itself
    rule_refuses_queue_elsewhere: bool = True  # EB15: in another region; otherwise each firing fails
    deleted_resources_keep_tags: bool = False  # QL5

    # Any kind
    read_back: tuple[ReadBack, ...] = ()  # fields that read back differently from how they are stored

    # Lags
    settle_seconds: float = 0.5  # CE2, JQ1, SF14: CREATING, UPDATING and DELETING
    deleted_lingers_seconds: float = 0.0  # CE1: described as DELETED before it is gone
    relationship_lingers_seconds: float = 1.0  # CE24: ER5 after a detach
    blocked_reason_seconds: float = 180.0  # OP1, OP2: until a job that blocks its queue is given a reason
    dead_environment_seconds: float = 7200.0  # OP19: from its first launch until it turns INVALID
    old_definition_seconds: float = 1.0  # SF3
    old_definition_chance: float = 1.0  # SF3: of an execution started within that time
    finished_job_seconds: float = 7 * 86400.0  # JQ14: for how long AWS shows a job after its end
    metric_lag_seconds: float = 60.0  # SF19: until CloudWatch counts an execution
    delivery_seconds: float = 20.0  # EB13: from when a firing is due
    rule_busy_seconds: float = 0.0  # EB14: after a write, for PutTargets and DeleteRule
    tagging_lag_seconds: float = 1.0  # QL5

    # Sizes and quotas
    page_size_cap: int | None = None  # below each API's own limit
    max_environments: int = 50  # QL1
    max_queues: int = 50  # QL1
    over_quota_words: str = "Maximum number of {kinds} ({quota}) exceeded."  # QL7
    max_environments_per_eks_cluster: int = 5  # QL1
    max_environments_per_queue: int = 3  # JQ2: AWS has raised it for some accounts
