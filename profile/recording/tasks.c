/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/tasks.h"

#include "lib/array.h"

/* PERF_RECORD_NAMESPACES has a pid, a tid and a count, and then a device and an inode for each namespace. */
#define MOUNT_NAMESPACE_AT (RECORD_HEADER_SIZE + 16 + MNT_NS_INDEX * 16 + 8)

struct reading {
	struct perfdata *perfdata;
	struct task_facts *facts;
};

static int add_fact(struct task_facts *facts, uint32_t pid, uint64_t value)
{
	if (!ARRAY_RESERVE(facts->facts, facts->room, facts->n_facts + 1))
		return -ENOMEM;
	facts->facts[facts->n_facts++] = (struct task_fact){.pid = pid, .value = value};
	return 0;
}

/* Facts about one pid that disagree leave 0. */
static void merge_facts(struct task_facts *facts)
{
	size_t n = 0;

	if (facts->n_facts == 0)
		return;
	qsort(facts->facts, facts->n_facts, sizeof(*facts->facts), compare_u64);
	for (size_t i = 1; i < facts->n_facts; i++) {
		if (facts->facts[i].pid != facts->facts[n].pid)
			facts->facts[++n] = facts->facts[i];
		else if (facts->facts[i].value != facts->facts[n].value)
			facts->facts[n].value = 0;
	}
	facts->n_facts = n + 1;
}

static int read_facts(struct recording *recording, record_handler handler, struct task_facts *ret)
{
	int r = recording_walk(recording, NULL, handler,
	                       &(struct reading){.perfdata = recording->perfdata, .facts = ret});

	merge_facts(ret);
	return MIN(r, 0);
}

static int on_vdso(const struct part *part, const struct record *record, void *userdata)
{
	struct reading *reading = userdata;
	struct mmap mmap;
	int r;

	if (!record->early)
		return 1;
	if (!record_is_mmap(record))
		return 0;
	r = mmap_parse(reading->perfdata, part, record, &mmap);
	if (r < 0 || !mmap.synthesized || !streq(mmap.path, "[vdso]"))
		return MIN(r, 0);
	return add_fact(reading->facts, mmap.pid, mmap.start);
}

int tasks_read_vdsos(struct recording *recording, struct task_facts *ret)
{
	return read_facts(recording, on_vdso, ret);
}

static int on_namespaces(const struct part *part, const struct record *record, void *userdata)
{
	struct reading *reading = userdata;
	enum byte_order order = reading->perfdata->order;
	uint64_t inode;

	if (record->type != PERF_RECORD_NAMESPACES || record->size < MOUNT_NAMESPACE_AT + 8)
		return 0;
	inode = load64(order, record->bytes + MOUNT_NAMESPACE_AT);
	/* 0 is for a thread that was gone when perf looked. */
	return inode ? add_fact(reading->facts, load32(order, record->bytes + RECORD_HEADER_SIZE), inode) : 0;
}

int tasks_read_mount_namespaces(const struct scan *scan, struct task_facts *ret)
{
	if (scan->counts.namespaces == 0 || scan->counts.lost > 0 || scan->counts.lost_by_events > 0)
		return 0;
	return read_facts(scan->recording, on_namespaces, ret);
}

uint64_t task_facts_get(const struct task_facts *facts, uint32_t pid)
{
	const struct task_fact key = {.pid = pid}, *found;

	if (facts->n_facts == 0)
		return 0;
	found = bsearch(&key, facts->facts, facts->n_facts, sizeof(key), compare_u64);
	return found ? found->value : 0;
}

void task_facts_done(struct task_facts *facts)
{
	free(facts->facts);
}
