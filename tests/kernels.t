#!/bin/sh
# HIP's fill and copy kernels move the right bytes of spilled memory, and no others.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

run_kernels() {
	gpu=$1
	shift
	capture sim "$gpu" "$ROCM_GTT" run --mode always "$@" "$programs/kernels"
}

moves_data() {
	run_kernels "$@"
	status_is 0
}

notices_skipped_kernels() {
	export SIM_KERNELS=skip
	run_kernels rembrandt
	status_is 1
	has err 'differs after'
}

for version in 5 6; do
	use_hip $version
	check "fills and copies in slabs and in large pinned buffers" moves_data rembrandt
	check "the same in GTT, with no SDMA" moves_data cezanne --backing gtt
done
check "kernels that do nothing are noticed" notices_skipped_kernels

done_testing
