/* SPDX-License-Identifier: MIT */
#include "program.h"

#include <errno.h>
#include <stdio.h>

#include "sysfile.h"
#include "text.h"

static const struct interpreter {
	const char *name;
	const char *options_with_value;
	const char *options_with_code;
} interpreters[] = {
	{ "python", "WX", "c" }, { "pypy", "WX", "c" },	 { "perl", "I", "eE" },
	{ "ruby", "Ir", "e" },	 { "node", "r", "ep" },	 { "julia", "tpJL", "eE" },
	{ "lua", "l", "e" },	 { "luajit", "l", "e" }, { "bash", "oO", "c" },
	{ "sh", "o", "c" },
};

static const struct interpreter *find_interpreter(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
		const char *version = text_after(name, interpreters[i].name);

		if (version && (!*version || strchr("0123456789", *version)))
			return &interpreters[i];
	}
	return NULL;
}

/* "python -m MODULE" needs no case of its own: the module is the first word that is no option. */
static const char *find_script(const struct interpreter *interpreter, char *const *argv)
{
	for (; *argv && **argv == '-'; argv++) {
		char letter = (*argv)[1];

		if (!letter || strchr(interpreter->options_with_code, letter))
			return NULL;
		if (strchr(interpreter->options_with_value, letter) && !(*argv)[2] && argv[1])
			argv++;
	}
	return *argv;
}

void program_from_arguments(struct program *program, char *const *argv)
{
	const struct interpreter *interpreter;
	const char *script;

	*program = (struct program){ 0 };
	if (!argv[0])
		return;
	snprintf(program->name, sizeof(program->name), "%s", basename(argv[0]));
	interpreter = find_interpreter(program->name);
	script = interpreter ? find_script(interpreter, argv + 1) : NULL;
	if (script)
		snprintf(program->script, sizeof(program->script), "%s", basename(script));
}

void program_from_self(struct program *program)
{
	char line[2 * PATH_MAX], *argv[32] = { program_invocation_name };
	ssize_t length = sysfile_read(line, sizeof(line), "/proc/self/cmdline"), at = 0;

	for (size_t i = 0; at < length && i < ARRAY_SIZE(argv) - 1; i++) {
		argv[i] = line + at;
		at += strlen(argv[i]) + 1;
	}
	program_from_arguments(program, argv);
}
