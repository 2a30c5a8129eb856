#include "publish.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

/* The same text as machine.sh writes. */
#define MEMINFO_LINE "%-15s %10" PRIu64 " kB\n"
#define MEMINFO_SIZE (5 * 30)

/* Reads of tmpfs are not atomic against writes, so each value gets a new file. */
static int replace_file(const char *name, const char *text)
{
	char path[64], draft[64];

	snprintf(path, sizeof(path), STATE_DIR "/%s", name);
	snprintf(draft, sizeof(draft), STATE_DIR "/draft.%d", gettid());
	return write_text(draft, O_CREAT | O_TRUNC, text) ?: rename(draft, path);
}

static int write_meminfo(uint64_t available)
{
	char text[256];

	snprintf(text, sizeof(text),
		 MEMINFO_LINE MEMINFO_LINE MEMINFO_LINE MEMINFO_LINE MEMINFO_LINE,
		 "MemTotal:", machine.ram >> 10, "MemFree:", available >> 10,
		 "MemAvailable:", available >> 10, "SwapTotal:", UINT64_C(0),
		 "SwapFree:", UINT64_C(0));
	return replace_file("meminfo", text) ?: write_text(STATE_DIR "/meminfo.mounted", 0, text);
}

/* A mounted file cannot be replaced, so readers are led to its twin unless a test broke it. */
const char *published_meminfo(void)
{
	struct stat status;

	if (stat("/proc/meminfo", &status) || status.st_dev != machine.filesystem ||
	    status.st_size != MEMINFO_SIZE || !(status.st_mode & S_IROTH))
		return "/proc/meminfo";
	return STATE_DIR "/meminfo";
}

static int write_counter(const char *kind, unsigned int number, uint64_t value)
{
	char name[32], text[32];

	snprintf(name, sizeof(name), "%s.%u", kind, number);
	snprintf(text, sizeof(text), "%" PRIu64 "\n", value);
	return replace_file(name, text);
}

void publish(struct published *published, const struct totals *totals)
{
	uint64_t ram_taken = machine.ram - machine.busy - totals->available;
	const struct usage *usage = &totals->usage;
	bool all = published->in_doubt;
	int error = 0;

	/* Stays set if we die here or have no free descriptor; the next caller then catches up. */
	published->in_doubt = true;
	if (all || published->ram_taken != ram_taken)
		error |= write_meminfo(totals->available);
	if (all || published->userptr != usage->userptr)
		error |= write_counter("cgroup", 0, usage->userptr);
	published->ram_taken = ram_taken;
	published->userptr = usage->userptr;
	for (unsigned int i = 0; i < machine.gpu_count; i++) {
		if (all || published->vram[i] != usage->vram[i])
			error |= write_counter("vram", i, usage->vram[i]);
		if (all || published->gtt[i] != usage->gtt[i])
			error |= write_counter("gtt", i, usage->gtt[i]);
		published->vram[i] = usage->vram[i];
		published->gtt[i] = usage->gtt[i];
	}
	published->in_doubt = error;
}
