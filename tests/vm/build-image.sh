#!/bin/sh
# Usage: build-image.sh FOLDER. Builds the Debian 12 test guest there: debian.qcow2, kernel and initrd. Needs root.
# It has no cloud-init, which would go looking for a metadata service.
set -eu
here=$(dirname "$(realpath "$0")")
cd "$1"

mmdebstrap --quiet --variant=essential \
    --include=systemd,systemd-sysv,udev,dbus,tiny-initramfs,linux-image-cloud-amd64 bookworm root
install "$here"/guest/* "$here/../drivers/guest.sh" root/opt
install -m 644 "$here/guest/workload.service" root/etc/systemd/system
chroot root systemctl enable workload.service
# Only the workload writes to the console, and the first boot is as quick as the rest.
chroot root systemctl mask getty.target ldconfig.service systemd-hwdb-update.service
chroot root mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk "$(ls root/lib/modules)"

mv root/initrd initrd
mv root/boot/vmlinuz-* kernel
mkfs.ext4 -q -d root debian.raw 1G
qemu-img convert -O qcow2 debian.raw debian.qcow2
rm -r root debian.raw
chmod 644 debian.qcow2 kernel initrd
