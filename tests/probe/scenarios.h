/* SPDX-License-Identifier: MIT */
/* Each runs on the simulated machine, and exits at the first expectation that fails. */
#pragma once

void scenario_apis(char **arguments);
void scenario_fallback(char **arguments);
void scenario_faults(char **arguments);
void scenario_figures(char **arguments);
void scenario_fill(char **arguments);
void scenario_hostile(char **arguments);
void scenario_holes(char **arguments);
void scenario_kept_blocks(char **arguments);
void scenario_model(char **arguments);
void scenario_odd_calls(char **arguments);
void scenario_parts(char **arguments);
void scenario_restart(char **arguments);
void scenario_rivals(char **arguments);
void scenario_slow_rival(char **arguments);
void scenario_stalled_rival(char **arguments);
void scenario_stress(char **arguments);
void scenario_take(char **arguments);
void scenario_total(char **arguments);
