"""The command-line tools, one module each.

`mc_X` is the module X, but for those that come in families:

    act           mc_rm, mc_hold, mc_release, mc_suspend, mc_continue, mc_vacate_job
    administer    mc_drain, mc_off, mc_on, mc_restart, mc_reconfig
    tokens/       the mc_token_ commands, and mc_ping
    pool/         the `minicondor` command

They stand on `cli` (flags and errors), `sources` (whom to ask) and `views/` (ads as text).
`analyze` is part of mc_q, `hopeless` of mc_submit, and `job_shell` of mc_submit and mc_ssh_to_job;
`glidein/` is the factory behind `minicondor glidein`.
"""
