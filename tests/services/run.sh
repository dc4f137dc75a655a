#!/bin/bash
# run.sh --install: install the servers. run.sh COMMAND ...: run it where there is only loopback.
set -euo pipefail
export PATH=$PATH:/usr/sbin

if [[ $1 == --install ]]; then
    packages=(iproute2 krb5-kdc krb5-admin-server krb5-user libkrb5-dev munge rabbitmq-server
        openssh-client rclone squid)
    dpkg -s "${packages[@]}" >/dev/null 2>&1 && exit
    # The tests start their own servers, so Debian must not start one for the whole machine.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
    exit
fi

# A library that tried a cloud's metadata address would find no route to it.
exec unshare --net bash -c 'ip link set lo up; exec "$@"' - "$@"
