"""minicondor completion: Tab completes commands, flags and knobs, from the tools' own tables."""

import importlib
import importlib.metadata
import os
import re
import shlex

from minicondor.tools import pool
from minicondor.tools.cli import Arguments, Command, Flag, UsageError

# Each shell passes the line up to the cursor, and completes file names if it gets no answer.
_SCRIPTS = {
    "bash": """\
_minicondor() {
    local IFS=$'\\n'
    COMPREPLY=($(minicondor completion --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null | cut -f1))
    [[ $COMPREPLY != *= ]] || compopt -o nospace
}
complete -o default -F _minicondor COMMANDS""",
    "zsh": """\
_minicondor() {
    local line="${words[1,CURRENT-1]} $PREFIX"
    local -a found=(${(f)"$(minicondor completion --line "$line" 2>/dev/null)"})
    local -a options=(-M 'm:{a-z}={A-Z}')
    found=(${found/$'\\t'/:})
    [[ ${found[1]%%:*} != *= ]] || options+=(-S '')
    if (( $#found )); then _describe minicondor found "${options[@]}"; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit; compinit; }
compdef _minicondor COMMANDS""",
    "fish": """\
function _minicondor
    minicondor completion --line (commandline -cp | string collect) 2>/dev/null
end
for name in COMMANDS
    complete -c $name -f -n 'count (_minicondor) >/dev/null' -a '(_minicondor)'
end""",
}

COMMAND = Command(
    "minicondor completion",
    usage="|".join(_SCRIPTS),
    summary="Print the script that makes Tab complete commands, flags and knobs.",
    flags=[Flag("line", "what the script calls: print the completions of this line", "TEXT")],
    epilogue="""
In ~/.bashrc:                  eval "$(minicondor completion bash)"
In ~/.zshrc:                   eval "$(minicondor completion zsh)"
In ~/.config/fish/config.fish: minicondor completion fish | source
""",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if (line := args.value("line")) is not None:
        for word, meaning in completions(line).items():
            print(word, " ".join(meaning.split()), sep="\t")
    elif len(args.words) == 1 and args.words[0] in _SCRIPTS:
        print(_SCRIPTS[args.words[0]].replace("COMMANDS", shlex.join(sorted(_tools().names))))
    else:
        raise UsageError(f"name your shell: {', '.join(_SCRIPTS)}")


def completions(line: str) -> dict[str, str]:
    """The words that the line's last one may become, each with its meaning."""
    *before, typed = re.split(r"\s+", line.lstrip())
    if not before:
        return {}
    tool, *words = before
    if (tool := os.path.basename(tool)) == "minicondor" and words in ([], ["help"]):
        offered = pool.SUBCOMMANDS
    elif "--" in words or not (command := _command(tool, words)):
        offered = {}
    elif typed.startswith("-"):
        dashes = "--" if typed.startswith("--") or (typed, tool) == ("-", "minicondor") else "-"
        offered = {dashes + name: flag.help for flag in command.flags for name in flag.names}
    else:
        offered = _values(command, words)
    return {word: text for word, text in offered.items() if word.lower().startswith(typed.lower())}


def _values(command: Command, words: list[str]) -> dict[str, str]:
    last = words[-1].lstrip("-") if words and words[-1].startswith("-") else None
    takes = next((flag.takes for flag in command.flags if last in flag.names), "")
    if takes.startswith("KNOB") or (command.name == "mc_config_val" and not takes):
        from minicondor.config.table import KNOBS

        return {knob.name + "=" * ("=" in takes): "" for knob in KNOBS.values()}
    choices = takes or (command.usage.partition(" ")[0] if len(words) == 1 else "")
    if re.fullmatch(r"[a-z]+(\|[a-z]+)+", choices):
        return dict.fromkeys(choices.split("|"), "")
    return {}


def _command(tool: str, words: list[str]) -> Command | None:
    if tool == "minicondor" and words[0] in pool.SUBCOMMANDS:
        entry = importlib.import_module(f"{pool.__name__}.{words[0]}").main
    else:
        entry = _tools()[tool].load() if tool in _tools().names else None
    return getattr(entry, "command", None)


def _tools() -> importlib.metadata.EntryPoints:
    return importlib.metadata.distribution("minicondor").entry_points.select(
        group="console_scripts"
    )
