/* SPDX-License-Identifier: MIT */
#include "scenarios.h"
#include "support.h"

static const struct {
	const char *name;
	void (*run)(char **arguments);
} scenarios[] = {
	{ "apis", scenario_apis },
	{ "fallback", scenario_fallback },
	{ "faults", scenario_faults },
	{ "figures", scenario_figures },
	{ "fill", scenario_fill },
	{ "hostile", scenario_hostile },
	{ "holes", scenario_holes },
	{ "kept-blocks", scenario_kept_blocks },
	{ "slow-rival", scenario_slow_rival },
	{ "model", scenario_model },
	{ "odd-calls", scenario_odd_calls },
	{ "parts", scenario_parts },
	{ "restart", scenario_restart },
	{ "rivals", scenario_rivals },
	{ "stalled-rival", scenario_stalled_rival },
	{ "stress", scenario_stress },
	{ "take", scenario_take },
	{ "total", scenario_total },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run(argv + 2);
			return EXIT_SUCCESS;
		}
	}
	fputs("usage: probe SCENARIO [ARGUMENT...]\n", stderr);
	return 2;
}
