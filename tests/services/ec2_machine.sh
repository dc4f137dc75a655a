#!/bin/bash
# ec2_machine.sh FOLDER PATH ...: boot FOLDER/user-data on a root of its own, in which the system
# and each PATH are read-only. Stand-ins for shutdown and its like write to FOLDER/record/calls.
set -euo pipefail
if [[ $$ != 1 ]]; then
    exec unshare --mount --pid --ipc --uts --fork --kill-child "$0" "$@"
fi
umask 022
folder=$1 root=$1/root
mkdir "$root" "$folder/record"
mount -t tmpfs -o mode=755 none "$root"
cd "$root"
mkdir -p dev proc record run opt stand-ins var/lib
mkdir -m 1777 tmp
for path in /usr /etc /sys /bin /sbin /lib /lib64 "${@:2}"; do
    if [[ -L $path && $path != /*/* ]]; then
        cp -P "$path" .
    elif [[ -d $path ]]; then
        mkdir -p ".$path"
        mount --bind -o ro "$path" ".$path"
    fi
done
for device in null zero urandom; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
mount -t proc none proc
mount --bind -o ro proc/sys proc/sys
mount --bind "$folder/record" record

for name in shutdown poweroff halt reboot systemctl; do
    printf '#!/bin/sh\necho "${0##*/}" "$@" >>/record/calls\n' |
        install /dev/stdin "stand-ins/$name"
    if real=$(type -P "$name"); then
        mount --bind "stand-ins/$name" ".$(realpath "$real")"
    fi
done
install "$folder/user-data" user-data

# There is no way from here to the real init, and no right to reboot or to mount.
PATH=/stand-ins:$PATH setpriv --bounding-set -sys_boot,-sys_admin,-sys_time,-sys_module \
    chroot . /user-data </dev/null || true
cp -r var/lib/cloud/scripts/per-boot "$folder/record/"
