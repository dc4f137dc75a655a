"""Job transforms, submit requirements and mail"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("JOB_TRANSFORM_NAMES", Kind.WORDS, None, "The transforms that rewrite jobs, in order."),
    Knob("JOB_TRANSFORM_<NAME>", Kind.TEXT, None, "One transform's rules."),
    Knob("SUBMIT_REQUIREMENT_NAMES", Kind.WORDS, None, "The tests that a submission must pass."),
    Knob("SUBMIT_REQUIREMENT_<NAME>", Kind.EXPRESSION, None, "One test of a job."),
    Knob("SUBMIT_REQUIREMENT_<NAME>_REASON", Kind.EXPRESSION, None, "What its user is told."),
    Knob("SUBMIT_REQUIREMENT_<NAME>_IS_WARNING", Kind.BOOLEAN, None, "Queue the job even so."),
    *(
        knob
        for verb in ("HOLD", "RELEASE", "REMOVE", "VACATE")
        for knob in (
            Knob(f"SYSTEM_PERIODIC_{verb}_NAMES", Kind.WORDS, None, "Further rules of this kind."),
            Knob(
                f"SYSTEM_PERIODIC_{verb}_<NAME>",
                Kind.EXPRESSION,
                None,
                "One of them, or with `_REASON` or `_SUBCODE` its explanation.",
            ),
        )
    ),
    Knob("MAIL", Kind.TEXT, "mail", "Is run as `MAIL -s SUBJECT ADDRESS` to send a notification."),
    Knob("SENDMAIL", Kind.TEXT, None, "If set, this is run instead, as `SENDMAIL -t -i`."),
    Knob("MAIL_FROM", Kind.TEXT, None, "The sender that SENDMAIL is given."),
    Knob("EMAIL_DOMAIN", Kind.TEXT, "$(UID_DOMAIN)", "Completes an address that has no `@`."),
)
