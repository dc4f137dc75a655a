"""The table of submit commands.

To add a plain one, add a row with its attribute and a reader. A row with no reader is read by one
of the `RULES`, together with the commands that it depends on.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from minicondor.submit import (
    containers,
    credentials,
    files,
    grid,
    parallel,
    policy,
    program,
    resources,
)
from minicondor.submit.job import Attributes, AttributeValue, Job, Rule


class Command(NamedTuple):
    name: str
    attribute: str = ""  # which, as in HTCondor, also serves as a spelling of the command
    read: Callable[[Job, str], AttributeValue | None] | None = None
    aliases: str = ""
    default_knob: str = ""
    free_text: bool = False  # a `#` in the value is part of it

    def rule(self, job: Job) -> Attributes:
        value = self.read(job, self.name) if self.read else None
        return {} if value is None else {self.attribute: value}


COMMANDS = (
    # What runs
    Command("universe", "JobUniverse", default_knob="DEFAULT_UNIVERSE"),
    Command("executable", "Cmd"),
    Command("shell", free_text=True),
    Command("transfer_executable", "TransferExecutable"),
    Command("allow_crlf_script"),
    Command("arguments", "Args", free_text=True),
    Command("environment", "Env", free_text=True),
    Command("getenv", aliases="get_env"),
    Command("initialdir", "Iwd", aliases="initial_dir job_iwd"),
    Command("remote_initialdir", "RemoteIwd", Job.file_name),
    Command("machine_count", aliases="machinecount node_count nodecount"),
    Command("jar_files", "JarFiles"),
    Command("java_vm_args", aliases="java_vm_arguments", free_text=True),
    Command("x509userproxy"),
    Command("use_x509userproxy"),
    Command("use_oauth_services", aliases="UseOAuthServices"),
    Command("use_scitokens", aliases="use_scitoken"),
    Command("scitokens_file", "ScitokensFile"),
    Command("want_io_proxy", "WantIOProxy", Job.boolean),
    # The grid universe
    Command("grid_resource", "GridResource"),
    Command("batch_queue", "BatchQueue", Job.unquoted),
    Command("batch_project", "BatchProject", Job.unquoted),
    Command("batch_runtime", "BatchRuntime", policy.seconds),
    Command("batch_extra_submit_args", "BatchExtraSubmitArgs", Job.unquoted, free_text=True),
    # Containers
    Command("container_image", "ContainerImage"),
    Command("transfer_container", "TransferContainer", Job.boolean),
    Command("container_target_dir", "ContainerTargetDir", Job.unquoted),
    Command("docker_image", "DockerImage"),
    Command("docker_network_type", "DockerNetworkType", Job.unquoted),
    Command("docker_pull_policy", "DockerPullPolicy", Job.unquoted),
    Command("docker_override_entrypoint", "DockerOverrideEntrypoint", Job.boolean),
    # Streams and logs
    Command("input", aliases="stdin"),
    Command("output", aliases="stdout"),
    Command("error", aliases="stderr"),
    Command("transfer_input", "TransferIn"),
    Command("transfer_output", "TransferOut"),
    Command("transfer_error", "TransferErr"),
    Command("stream_output", "StreamOut", Job.boolean),
    Command("stream_error", "StreamErr", Job.boolean),
    Command("log", "UserLog", files.log_file),
    Command("dagman_log", "DAGManNodesLog", files.log_file),
    Command("submit_event_notes", "SubmitEventNotes", Job.text, free_text=True),
    Command("submit_event_user_notes", "SubmitEventUserNotes", Job.text, free_text=True),
    Command("job_ad_information_attrs", "JobAdInformationAttrs", policy.attribute_names),
    Command("ulog_execute_attrs", "UserLogExecuteEventAttrs", policy.attribute_names),
    Command("erase_output_and_error_on_restart", "EraseOutputAndErrorOnRestart", Job.boolean),
    Command("manifest", "ManifestDesired", Job.boolean),
    Command("manifest_dir", "ManifestDir", files.manifest_folder),
    Command("skip_filechecks"),
    # File transfer
    Command(
        "should_transfer_files",
        "ShouldTransferFiles",
        default_knob="SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES",
    ),
    Command("when_to_transfer_output", "WhenToTransferOutput"),
    Command("transfer_input_files", aliases="TransferInputFiles"),
    Command("public_input_files", aliases="PublicInputFiles"),
    Command("encrypt_input_files"),
    Command("transfer_output_files", "TransferOutput", files.file_list, "TransferOutputFiles"),
    Command("transfer_checkpoint_files", "TransferCheckpoint", files.file_list),
    Command("transfer_output_remaps", "TransferOutputRemaps", files.remaps),
    Command("transfer_plugins", "TransferPlugins", Job.unquoted),
    Command("output_destination", "OutputDestination", aliases="output_directory"),
    Command("checkpoint_destination", "CheckpointDestination"),
    Command("preserve_relative_paths", "PreserveRelativePaths", Job.boolean),
    Command("checkpoint_exit_code", "SuccessCheckpointExitCode"),
    Command("max_transfer_input_mb", "MaxTransferInputMB", Job.expression),
    Command("max_transfer_output_mb", "MaxTransferOutputMB", Job.expression),
    Command("aws_access_key_id_file", "EC2AccessKeyId", Job.file_name, "s3_access_key_id_file"),
    Command(
        "aws_secret_access_key_file",
        "EC2SecretAccessKey",
        Job.file_name,
        "s3_secret_access_key_file",
    ),
    Command("aws_region", "AWSRegion", Job.unquoted),
    # Matching
    Command("request_cpus", "RequestCpus", resources.quantity, "", "JOB_DEFAULT_REQUESTCPUS"),
    Command(
        "request_memory", "RequestMemory", resources.mebibytes, "", "JOB_DEFAULT_REQUESTMEMORY"
    ),
    Command("request_disk", "RequestDisk", resources.kibibytes, "", "JOB_DEFAULT_REQUESTDISK"),
    Command("retry_request_memory", "RetryRequestMemory", resources.larger_requests),
    Command("retry_request_memory_increase", "RetryRequestMemoryIncrease", resources.mebibytes),
    Command("retry_request_memory_max", "RetryRequestMemoryMax", resources.mebibytes),
    Command("retry_request_disk", "RetryRequestDisk", resources.larger_requests),
    Command("retry_request_disk_increase", "RetryRequestDiskIncrease", resources.kibibytes),
    Command("retry_request_disk_max", "RetryRequestDiskMax", resources.kibibytes),
    Command("image_size", "ImageSize", resources.kibibytes),
    Command("request_gpus", "RequestGPUs", resources.quantity),
    Command("require_gpus", "RequireGPUs"),
    Command("gpus_minimum_capability", "GPUsMinCapability", resources.quantity),
    Command("gpus_maximum_capability", "GPUsMaxCapability", resources.quantity),
    Command("gpus_minimum_memory", "GPUsMinMemory", resources.mebibytes),
    Command("gpus_minimum_runtime", "GPUsMinRuntime", resources.runtime_version, "cuda_version"),
    Command("requirements"),
    Command("rank", aliases="preferences", default_knob="DEFAULT_RANK"),
    Command("priority", "JobPrio", Job.integer, "prio"),
    Command("concurrency_limits", "ConcurrencyLimits", policy.concurrency_limits),
    Command("concurrency_limits_expr", read=Job.expression, attribute="ConcurrencyLimits"),
    Command("job_machine_attrs", "JobMachineAttrs", policy.attribute_names),
    Command("job_machine_attrs_history_length", "JobMachineAttrsHistoryLength", Job.integer),
    Command("match_list_length", "LastMatchListLength", Job.integer),
    Command("accounting_group", "AcctGroup"),
    Command("accounting_group_user", "AcctGroupUser"),
    Command("nice_user", "NiceUser"),
    Command("max_materialize", "JobMaterializeLimit", Job.integer),
    Command("max_idle", "JobMaterializeMaxIdle", Job.integer, "materialize_max_idle"),
    # Policy
    Command("hold"),
    Command("deferral_time", "DeferralTime"),
    Command("deferral_window", "DeferralWindow", aliases="cron_window"),
    Command("deferral_prep_time", "DeferralPrepTime", aliases="cron_prep_time"),
    Command("cron_minute", "CronMinute"),
    Command("cron_hour", "CronHour"),
    Command("cron_day_of_month", "CronDayOfMonth"),
    Command("cron_month", "CronMonth"),
    Command("cron_day_of_week", "CronDayOfWeek"),
    Command("skip_if_dataflow", "SkipIfDataflow", Job.boolean),
    Command("noop_job", "IsNoopJob", policy.condition),
    Command("noop_job_exit_code", "NoopJobExitCode", Job.expression),
    Command("noop_job_exit_signal", "NoopJobExitSignal", Job.expression),
    Command("next_job_start_delay", "NextJobStartDelay", policy.seconds),
    Command("max_retries", "JobMaxRetries"),
    Command("success_exit_code", "JobSuccessExitCode"),
    Command("retry_until"),
    Command("on_exit_remove", "OnExitRemove"),
    Command("on_exit_hold", "OnExitHold", policy.condition),
    Command("on_exit_hold_reason", "OnExitHoldReason", Job.expression),
    Command("on_exit_hold_subcode", "OnExitHoldSubCode", Job.expression),
    Command("periodic_hold", "PeriodicHold", policy.condition),
    Command("periodic_hold_reason", "PeriodicHoldReason", Job.expression),
    Command("periodic_hold_subcode", "PeriodicHoldSubCode", Job.expression),
    Command("periodic_release", "PeriodicRelease", policy.condition),
    Command("periodic_remove", "PeriodicRemove", policy.condition),
    Command("periodic_vacate", "PeriodicVacate", policy.condition),
    Command("allowed_execute_duration", "AllowedExecuteDuration", policy.seconds),
    Command("allowed_job_duration", "AllowedJobDuration", policy.seconds),
    Command("leave_in_queue", "LeaveJobInQueue", policy.condition),
    Command(
        "job_lease_duration", "JobLeaseDuration", policy.lease, "", "JOB_DEFAULT_LEASE_DURATION"
    ),
    Command("max_job_retirement_time", "MaxJobRetirementTime", policy.seconds),
    Command("job_max_vacate_time", "JobMaxVacateTime", policy.seconds),
    Command("want_graceful_removal", "WantGracefulRemoval", policy.condition),
    Command("kill_sig", "KillSig", policy.signal_name),
    Command("remove_kill_sig", "RemoveKillSig", policy.signal_name),
    Command("hold_kill_sig", "HoldKillSig", policy.signal_name),
    Command("kill_sig_timeout", "KillSigTimeout", policy.seconds),
    # Names and mail
    Command("batch_name", "JobBatchName", Job.unquoted, free_text=True),
    Command("batch_id", "JobBatchId", Job.unquoted),
    Command("description", "JobDescription", Job.text, free_text=True),
    Command("notification", "JobNotification", policy.notification, "", "JOB_DEFAULT_NOTIFICATION"),
    Command("notify_user", "NotifyUser", Job.unquoted),
    Command("email_attributes", "EmailAttributes", policy.attribute_names),
)

RULES: tuple[Rule, ...] = (
    program.universe,
    grid.grid_resource,
    containers.container,
    program.executable,
    program.arguments,
    program.environment,
    program.java,
    parallel.nodes,
    credentials.x509_proxy,
    credentials.oauth_services,
    credentials.scitoken,
    files.folder,
    files.standard_input,
    files.standard_output,
    files.standard_error,
    files.transfer_mode,
    files.inputs,
    files.destinations,
    resources.default_memory_request,
    resources.gpu_properties,
    policy.rank,
    policy.accounting,
    policy.status,
    policy.deferral,
    policy.retries,
    policy.checkpoints,
)

# Typos that would otherwise ask for a resource named `cpu`, which no slot has.
MISSPELLINGS = {
    "request_cpu": "request_cpus",
    "request_gpu": "request_gpus",
    "request_mem": "request_memory",
}

# Each way to write a command, in lower case. An earlier spelling overrides a later one.
SPELLINGS: dict[str, Command] = {}
for _command in COMMANDS:
    _slips = [slip for slip, meant in MISSPELLINGS.items() if meant == _command.name]
    for _spelling in (_command.name, *_command.aliases.split(), _command.attribute, *_slips):
        SPELLINGS.setdefault(_spelling.lower(), _command)
del SPELLINGS[""]

# HTCondor's commands that ask for what is so in any case: every transfer is encrypted, every slot
# has the network, and a claim waits for its user's next job.
_NEEDLESS = """
    container_is_common dont_encrypt_input_files dont_encrypt_output_files encrypt_output_files
    keep_claim_idle want_job_networking
"""
# Those that minicondor lacks. A job means the same without the first kind, so they get a warning.
# It would do something else without the second, so they are refused unless false.
_IGNORED = """
    copy_to_spool coresize delegate_job_gsi_credentials_lifetime encrypt_execute_directory
    load_profile log_xml rendezvousdir run_as_owner stack_size
    stream_input submit_event_notes_attrs my.postcmd my.precmd my.successcheckpointexitsignal
"""
_REFUSED = """
    container_service_names vm_type
"""
NEEDLESS = frozenset(_NEEDLESS.split())
REFUSED = frozenset(_REFUSED.split())
UNSUPPORTED = REFUSED | frozenset(_IGNORED.split())

# More that it lacks. Users also give these names to macros, so only an unused one is reported.
OTHER_HTCONDOR_COMMANDS = re.compile(
    r"(arc|azure|cloud_label|ec2|gce|gs|remote|tool_daemon|vm|xen)_\w+|\w+_container_port"
    r"|core_size|disk_usage"
    r"|docker_send_credentials|jobset|memory_usage|mount_under_scratch"
    r"|primary_unix_group|project_name"
    r"|starter_(debug|log)|transfer_common_input"
)
