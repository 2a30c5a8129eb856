# shellcheck shell=sh disable=SC2016
# The release tarball, built with a newer glibc and installed in /usr/local.
# shellcheck source=tests/packages/inside.sh
. "${top_srcdir:?}/tests/packages/inside.sh"

builds() {
	is "$(command -v autoconf automake libtoolize || :)" ""
	tar -xf "$1" --strip-components 1
	./configure --enable-werror --disable-dependency-tracking
	make
	find /etc /usr ! -type d | sort >clean
	(umask 077 && make install)
}
check "it builds and installs without autotools" builds "$top_builddir/$1"

needs_little() {
	objdump -p /usr/local/lib/libforcegttalloc.so.0 >headers
	is "$(awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }' headers)" libc.so.6
	is "$({ echo GLIBC_2.34 && grep -o 'GLIBC_.*' headers; } | sort -V | tail -n 1)" GLIBC_2.34
}
check "the library needs only glibc 2.34" needs_little

check "enabled, a user's HIP program gets the large pool" \
	gives_the_large_pool '/usr/local/lib/rocm-gtt/$LIB/libforcegttalloc.so.0'
check "other programs behave and print as before" bystanders_see_nothing

installs_under_load() {
	rocm-gtt enable
	stream make install
	stream make install-strip
}
check "make install disturbs no starting program" installs_under_load

uninstalls() {
	capture make uninstall
	status_is 0
	lacks err 'ld\.so'
	find /etc /usr ! -type d | sort | diff clean -
}
check "make uninstall disables, and leaves nothing" uninstalls

done_testing
