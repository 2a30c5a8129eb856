# shellcheck shell=sh disable=SC2016
# The RPMs, under Debian's rpm, which knows nothing of what else is installed.
# shellcheck source=tests/packages/inside.sh
. "${top_srcdir:?}/tests/packages/inside.sh"

rpms=$top_builddir/packages/rpm/RPMS
printf '%s\n' '#!/bin/sh' 'echo "$*" >>/run/initramfs' >/usr/bin/dracut
chmod 755 /usr/bin/dracut
# Fedora's base system owns these.
mkdir -p /usr/lib64/pkgconfig /usr/share/licenses

install_package() {
	rpm -i --nodeps "$rpms"/*/*.rpm
}

upgrade_package() {
	rpm -U --nodeps "$top_builddir"/packages/newer/*/*.rpm
}

purge_package() {
	rpm -e --nodeps rocm-gtt python3-rocm-gtt
}

check "installing enables nothing" installs_disabled /usr/lib64

# Debian's loader has another meaning for $LIB, so here the entry must do without.
check "enabled, a user's HIP program gets the large pool" \
	gives_the_large_pool /usr/lib64/libforcegttalloc.so.0

as_on_fedora() {
	rpm -i --nodeps --root "$scratch/fedora" "$rpms"/x86_64/*.rpm
	touch fedora/usr/lib/libc.so.6 fedora/usr/lib64/libc.so.6
	rocm-gtt enable --root fedora
	is "$(cat fedora$preload)" '/usr/$LIB/libforcegttalloc.so.0'
	readelf -h fedora/usr/lib/libforcegttalloc.so.0 | grep -q ELF32
}
check "in Fedora's layout the entry has \$LIB, and a stub to go with it" as_on_fedora

check "an upgrade under starting programs stays enabled and keeps edits" upgrades_under_load

erasure() {
	purge_package
	test ! -e $preload
	cmp edited $conf.rpmsave
	rm $conf.rpmsave $conf.rpmnew
}
check "erasing disables, and saves the edits" erasure
check "erasing leaves nothing, and the initramfs alone" purges_everything 0
check "erasing takes the kernel limit out of the initramfs" purges_everything 1
check "erasing spares the entry of another copy" spares_another_copy

done_testing
