/* SPDX-License-Identifier: MIT */
#pragma once

/* A copy without home folders and the names of this user, their own group and this host. */
char *anonymous_text(const char *text);
