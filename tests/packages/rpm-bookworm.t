# shellcheck shell=sh disable=SC2154
exec "$top_srcdir/tests/packages/in-root" roots/bookworm sh /mnt/source/tests/packages/rpm.sh
