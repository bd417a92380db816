#!/bin/sh
# Turns a bare Debian, in the directory $1, into the file system of a virtual machine.
set -eu
umask 022
chroot "$1" /bin/sh -eu <<'INSIDE'
useradd --create-home --shell /bin/bash --uid 1000 ops
useradd --create-home --shell /bin/bash --uid 1001 guest
echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
chmod 440 /etc/sudoers.d/ops

printf '%s\n' '/dev/vda / ext4 defaults 0 0' '/dev/vdb none swap defaults 0 0' >/etc/fstab
systemctl enable systemd-networkd.service systemd-resolved.service

# Under emulation, these would take the processor from the test.
systemctl mask systemd-firstboot.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer \
	dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service getty.target
journalctl --update-catalog
/usr/lib/systemd/systemd-update-done

rm -f /etc/ssh/ssh_host_* /etc/dpkg/dpkg.cfg.d/99mmdebstrap /var/lib/dbus/machine-id
INSIDE
