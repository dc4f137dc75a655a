"""The script that cloud-init runs as root when a machine first boots.

The machine is started so that powering off terminates it, and every path here ends in that.
"""

import base64
import shlex

import msgspec

from minicondor.errors import MinicondorError
from minicondor.tools.glidein.pilot_config import PilotConfig

MAX_USER_DATA = 16 * 1024

_SCRIPT = """#!/bin/bash
trap poweroff EXIT
left=$(( {deadline} - $(date +%s) ))
(( left > 0 )) && shutdown -P +$(( (left + 59) / 60 )) || exit
set -e
umask 022
# A reboot forgets the scheduled shutdown, and does not run this script again.
printf '#!/bin/sh\\npoweroff\\n' |
    install -D /dev/stdin /var/lib/cloud/scripts/per-boot/minicondor-annex
mkdir -p /opt/minicondor-annex
cd /opt/minicondor-annex
minicondor=minicondor
{steps}
install -d -o nobody /var/lib/annex
cd /var/lib/annex
HOME=$PWD TMPDIR=$PWD setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups \\
    --no-new-privs "$minicondor" pilot <<'END'
{config}
END
"""
_SETUP = """base64 -d >setup <<'END'
{encoded}END
chmod +x setup
./setup </dev/null
"""
_INSTALL = """python3 -m venv venv ||
    {{ apt-get update && apt-get -o DPkg::Lock::Timeout=300 install -y python3-venv &&
        python3 -m venv venv; }}
echo {requirement} | venv/bin/pip install --quiet --requirement /dev/stdin
minicondor=$PWD/venv/bin/minicondor
"""


def user_data(config: PilotConfig, deadline: int, setup: bytes | None, wheel: str | None) -> str:
    """`setup` is the user's own script, and `wheel` a URL from which to install minicondor."""
    steps = _SETUP.format(encoded=base64.encodebytes(setup).decode()) if setup else ""
    if wheel:
        steps += _INSTALL.format(requirement=shlex.quote(f"minicondor @ {wheel}"))
    encoded = msgspec.json.encode(config).decode()
    script = _SCRIPT.format(deadline=deadline, steps=steps, config=encoded)
    if (size := len(script.encode())) > MAX_USER_DATA:
        raise MinicondorError(
            f"the user data would have {size} bytes, and EC2 takes {MAX_USER_DATA}; "
            "shorten the -setup-script, or let it download the rest"
        )
    return script
