/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/location.h"
#include "profile/cache/captured-entries.h"
#include "profile/cache/captured.h"

static bool may_be_process(const struct index_entry *entry, const struct jit *jit, uint64_t start)
{
	/* We saw the same fork or exec, unless we found the process running. */
	if (jit->began != 0 && entry->from != 0)
		return MAX(entry->from, jit->began) - MIN(entry->from, jit->began) <= STAMP_MARGIN_NS;
	if (jit->began != 0)
		return entry->until > jit->began;
	return start == 0 ||
	       (entry->until >= start - STAMP_MARGIN_NS && entry->from <= start + LISTING_MARGIN_NS &&
	        (jit->ended == 0 || entry->from < jit->ended - MIN(jit->ended, NS_PER_MS)));
}

/* An entry lasts while a child uses the code, so several may fit. The one that began nearest is right. */
static const struct index_entry *find_jit(const struct captured *captured, const struct mapping *mapping)
{
	const struct index_entry key = {.kind = INDEX_JIT, .pid = mapping->pid}, *best = NULL;
	const struct jit *jit = mapping->jit ?: &(const struct jit){};
	uint64_t start = captured->scan->counts.first_time, time = jit->began ?: start, least = UINT64_MAX;

	for (const struct index_entry *entry = NULL; (entry = captured_next_entry(captured, &key, entry));) {
		uint64_t gap = MAX(entry->from, time) - MIN(entry->from, time);

		if (gap < least && may_be_process(entry, jit, start)) {
			best = entry;
			least = gap;
		}
	}
	return best;
}

static int open_jit_in_run(const struct captured *captured, const struct mapping *mapping,
                           enum jit_format format, struct jit_owner *ret_owner)
{
	const struct index_entry *entry = find_jit(captured, mapping);
	char name[JIT_NAME_SIZE];
	int fd = -ENOENT;

	if (!entry)
		return -ENOENT;
	*ret_owner = (struct jit_owner){.boot = captured->header.header.boot,
	                                .pid = entry->pid,
	                                .start_ticks = entry->jit.start_ticks};
	if (captured->run->directory >= 0)
		fd = cache_open_file(captured->run->directory, jit_name_in_run(entry->serial, format, name));
	return fd == -ENOENT && entry->jit.errors[format] < 0 ? entry->jit.errors[format] : fd;
}

int captured_open_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      struct jit_owner *ret_owner)
{
	struct jit_owner owner = {.pid = mapping->pid};
	int fd;

	if (!captured)
		return -ENOENT;
	fd = open_jit_in_run(captured, mapping, format, &owner);
	fd = jit_choose_newer(fd, jit_store_open(captured->cache, &owner, format));
	fd = jit_choose_newer(fd,
	                      jit_store_open_kept(captured->cache, captured->scan, mapping, format, &owner));
	if (ret_owner)
		*ret_owner = owner;
	return fd;
}

int captured_keep_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      const struct jit_owner *owner, int fd)
{
	struct jit_owner in_run = {};
	_cleanup_close_ int copy = captured ? open_jit_in_run(captured, mapping, format, &in_run) : -1;
	struct stat status;

	if (!captured || !captured->cache)
		return -ENOENT;
	return jit_store_keep(captured->cache, captured->scan, mapping, format,
	                      in_run.start_ticks != 0 ? &in_run : owner, fd,
	                      fstat(fd, &status) == 0 && status_is_of(&status, copy));
}

bool captured_followed_jit(const struct captured *captured, const struct mapping *mapping)
{
	return captured && captured->n_entries > 0 && captured->run->directory >= 0 &&
	       !captured->header.header.lossy && mapping->jit && mapping->jit->began != 0 &&
	       mapping->jit->ended != 0 && !find_jit(captured, mapping);
}
