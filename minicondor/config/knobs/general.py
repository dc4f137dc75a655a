"""Files, folders and names"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "MINICONDOR_CONFIG",
        Kind.PATH,
        None,
        "The main configuration file. The environment variable of the same name overrides it.",
    ),
    Knob("LOCAL_CONFIG_DIR", Kind.WORDS, None, "Folders whose files are read after the main one."),
    Knob(
        "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP",
        Kind.TEXT,
        r"^[.#]|(~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$",
        "Files in LOCAL_CONFIG_DIR whose names match are skipped.",
    ),
    Knob(
        "LOCAL_CONFIG_FILE",
        Kind.WORDS,
        None,
        "Files to read after LOCAL_CONFIG_DIR, or one command that ends in `|`.",
    ),
    Knob(
        "REQUIRE_LOCAL_CONFIG_FILE",
        Kind.BOOLEAN,
        "true",
        "Whether a missing LOCAL_CONFIG_FILE is an error.",
    ),
    Knob("CONFIG_ROOT", Kind.PATH, None, "Detected: the folder of the main configuration file."),
    Knob("MINICONDOR_POOL", Kind.PATH, None, "Detected: the pool folder."),
    Knob("LOCAL_DIR", Kind.PATH, None, "Where this host keeps its state. Unset: the pool folder."),
    Knob("LOG", Kind.PATH, "$(LOCAL_DIR)/log", "The folder of the daemons' logs."),
    Knob("SPOOL", Kind.PATH, "$(LOCAL_DIR)/spool", "The folder of the queue and spooled files."),
    Knob("EXECUTE", Kind.PATH, "$(LOCAL_DIR)/execute", "The folder of the jobs' sandboxes."),
    Knob(
        "SEC_PASSWORD_DIRECTORY",
        Kind.PATH,
        "$(LOCAL_DIR)/passwords.d",
        "The folder of the keys that sign tokens.",
    ),
    Knob(
        "SEC_TOKEN_DIRECTORY",
        Kind.PATH,
        "$(LOCAL_DIR)/tokens.d",
        "The folder of the tokens to log in with.",
    ),
    Knob(
        "UID_DOMAIN",
        Kind.TEXT,
        "$(FULL_HOSTNAME)",
        "Hosts with the same value share user accounts.",
    ),
    Knob(
        "FILESYSTEM_DOMAIN", Kind.TEXT, "$(FULL_HOSTNAME)", "Hosts with the same value share files."
    ),
    Knob("TRUST_DOMAIN", Kind.TEXT, "$(UID_DOMAIN)", "The issuer named in this pool's tokens."),
    Knob("FULL_HOSTNAME", Kind.TEXT, None, "Detected: this host's name."),
    Knob("HOSTNAME", Kind.TEXT, None, "Detected: this host's name, up to the first dot."),
    Knob("USERNAME", Kind.TEXT, None, "Detected: the user who reads the configuration."),
    Knob("ARCH", Kind.TEXT, None, "Detected: the kind of processor, such as X86_64."),
    Knob("OPSYS", Kind.TEXT, None, "Detected: the operating system, such as LINUX."),
    Knob("UNAME_ARCH", Kind.TEXT, None, "Detected: what `uname -m` prints."),
    Knob("UNAME_OPSYS", Kind.TEXT, None, "Detected: what `uname -s` prints."),
    Knob("DETECTED_CORES", Kind.INTEGER, None, "Detected: the CPUs that this host has."),
    Knob("DETECTED_CPUS", Kind.INTEGER, None, "Detected: the CPUs that this process may use."),
    Knob("DETECTED_MEMORY", Kind.INTEGER, None, "Detected: this host's memory, in MiB."),
)
