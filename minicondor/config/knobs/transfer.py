"""File transfer"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("ENABLE_URL_TRANSFERS", Kind.BOOLEAN, "true", "Whether this host runs transfer plugins."),
    Knob(
        "FILETRANSFER_PLUGINS",
        Kind.WORDS,
        "",
        "Plugins to add to the built-in ones. If several handle a URL scheme, the last is used.",
    ),
    Knob(
        "FILE_TRANSFER_STATS_LOG",
        Kind.PATH,
        "$(LOG)/transfer_history",
        "Where an execute host notes each file that a plugin moved. Empty for nowhere.",
    ),
    Knob(
        "PELICAN_FEDERATION_DISCOVERYURL",
        Kind.TEXT,
        None,
        "The federation of `osdf://` and `stash://` URLs, if it is not `https://osg-htc.org`.",
    ),
    Knob(
        "GLOBUS_LOCAL_COLLECTION",
        Kind.TEXT,
        None,
        "For `globus://` URLs, the UUID of a collection that shows `EXECUTE` under its real path.",
    ),
    Knob(
        "MAX_FILE_TRANSFER_PLUGIN_LIFETIME",
        Kind.REAL,
        "72000",
        "Seconds after which a plugin is killed and its job held.",
    ),
    Knob(
        "MAX_TRANSFER_INPUT_MB",
        Kind.EXPRESSION,
        "-1",
        "The default for `max_transfer_input_mb`; -1 means no limit.",
    ),
    Knob(
        "MAX_TRANSFER_OUTPUT_MB",
        Kind.EXPRESSION,
        "-1",
        "The default for `max_transfer_output_mb`; -1 means no limit.",
    ),
    Knob(
        "MAX_CONCURRENT_UPLOADS",
        Kind.INTEGER,
        "100",
        "How many large input transfers a schedd allows at once; 0 for no limit.",
    ),
    Knob(
        "MAX_CONCURRENT_DOWNLOADS",
        Kind.INTEGER,
        "100",
        "How many large output transfers a schedd allows at once; 0 for no limit.",
    ),
    Knob(
        "CHECKPOINT_DESTINATION_MAPFILE",
        Kind.PATH,
        "$(ETC)/checkpoint-destination-mapfile",
        "Says which program deletes the checkpoints at a `checkpoint_destination`.",
    ),
    Knob(
        "SCHEDD_CHECKPOINT_CLEANUP_TIMEOUT",
        Kind.REAL,
        "300",
        "Seconds that such a program may take for one file.",
    ),
    Knob(
        "CHIRP_DELAYED_UPDATE_PREFIX",
        Kind.WORDS,
        "Chirp*",
        "The attributes that `mc_chirp set_job_attr_delayed` may set.",
    ),
    Knob(
        "CHIRP_DELAYED_UPDATE_MAX_ATTRS",
        Kind.INTEGER,
        "100",
        "How many such attributes one run of a job may set.",
    ),
)
