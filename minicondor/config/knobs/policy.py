"""Job transforms, submit requirements and mail"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("JOB_TRANSFORM_NAMES", Kind.WORDS, None, "The transforms that rewrite jobs, in order."),
    Knob("JOB_TRANSFORM_<NAME>", Kind.TEXT, None, "One transform's rules."),
    Knob("SUBMIT_REQUIREMENT_NAMES", Kind.WORDS, None, "The tests that a submission must pass."),
    Knob("SUBMIT_REQUIREMENT_<NAME>", Kind.EXPRESSION, None, "A test that each job must pass."),
    Knob(
        "SUBMIT_REQUIREMENT_<NAME>_REASON", Kind.EXPRESSION, None, "The message if the test fails."
    ),
    Knob("SUBMIT_REQUIREMENT_<NAME>_IS_WARNING", Kind.BOOLEAN, None, "Warn instead of refusing."),
    *(
        knob
        for verb in ("HOLD", "RELEASE", "REMOVE", "VACATE")
        for knob in (
            Knob(f"SYSTEM_PERIODIC_{verb}_NAMES", Kind.WORDS, None, "Names of additional rules."),
            Knob(
                f"SYSTEM_PERIODIC_{verb}_<NAME>",
                Kind.EXPRESSION,
                None,
                "One named rule. Add `_REASON` or `_SUBCODE` for its reason or subcode.",
            ),
        )
    ),
    Knob("MAIL", Kind.TEXT, "mail", "Sends notifications: `MAIL -s SUBJECT ADDRESS`."),
    Knob("SENDMAIL", Kind.TEXT, None, "If set, replaces MAIL. Run as `SENDMAIL -t -i`."),
    Knob("MAIL_FROM", Kind.TEXT, None, "The sender's address, when SENDMAIL is used."),
    Knob("EMAIL_DOMAIN", Kind.TEXT, "$(UID_DOMAIN)", "Completes an address that has no `@`."),
)
