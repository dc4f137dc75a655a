#!/bin/bash
# isolated.sh COMMAND ...: keep Podman off this machine's image store, network and cgroups.
# An ordinary user's Podman has a store of its own, so the command is simply run.
set -euo pipefail
((EUID == 0)) || exec "$@"

if [[ $1 == --inside ]]; then
    shift
    umount --recursive --lazy /sys/fs/cgroup
    mount -t cgroup2 none /sys/fs/cgroup
    for folder in /run /dev/shm /var/lib /var/cache; do mount -t tmpfs tmpfs $folder; done
    ip link set lo up
    export CONTAINERS_CONF=/run/containers.conf
    printf '%s\n' [containers] 'default_ulimits=[]' \
        [engine] 'cgroup_manager="cgroupfs"' 'events_logger="file"' >$CONTAINERS_CONF
    exec "$@"
fi

cgroup=$(findmnt -nft cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/minicondor-test.$$
mkdir "$cgroup"
trap 'echo 1 >"$cgroup/cgroup.kill"
    while grep -q "populated 1" "$cgroup/cgroup.events"; do sleep 0.1; done
    find "$cgroup" -depth -type d -delete' EXIT
(echo 0 >"$cgroup/cgroup.procs"; exec unshare --mount --cgroup --net "$0" --inside "$@")
