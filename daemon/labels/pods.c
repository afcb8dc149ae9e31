/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/pods.h"

#include "lib/macro.h"

struct pod_entry {
	RB_ENTRY(pod_entry) node;
	TAILQ_ENTRY(pod_entry) age;
	struct pod pod;
};

static int compare_pods(const struct pod_entry *a, const struct pod_entry *b)
{
	return strcmp(a->pod.uid, b->pod.uid);
}

RB_PROTOTYPE(pod_tree, pod_entry, node, unused)
RB_GENERATE(pod_tree, pod_entry, node, compare_pods) /* NOLINT(clang-analyzer-*) */

bool pod_from_log_directory(const char *name, struct pod *ret)
{
	int end = 0;

	return sscanf(name, "%63[^_]_%253[^_]_%36[0-9a-f-]%n", ret->namespace, ret->name, ret->uid, &end) ==
	               3 &&
	       name[end] == '\0';
}

static struct pod_entry *find(struct pod_table *table, const char *uid)
{
	struct pod_entry key;

	snprintf(key.pod.uid, sizeof(key.pod.uid), "%s", uid);
	return RB_FIND(pod_tree, &table->by_uid, &key);
}

static void remove_entry(struct pod_table *table, struct pod_entry *entry)
{
	RB_REMOVE(pod_tree, &table->by_uid, entry);
	TAILQ_REMOVE(&table->by_age, entry, age);
	table->count--;
}

int pod_table_put(struct pod_table *table, const struct pod *pod)
{
	struct pod_entry *entry = find(table, pod->uid);

	if (!entry && table->count == MAX_PODS)
		entry = TAILQ_FIRST(&table->by_age);
	if (entry)
		remove_entry(table, entry);
	else
		entry = malloc(sizeof(*entry));
	if (!entry)
		return -ENOMEM;

	entry->pod = *pod;
	RB_INSERT(pod_tree, &table->by_uid, entry);
	TAILQ_INSERT_TAIL(&table->by_age, entry, age);
	table->count++;
	return 0;
}

const struct pod *pod_table_get(struct pod_table *table, const char *uid)
{
	const struct pod_entry *entry = find(table, uid);

	return entry ? &entry->pod : NULL;
}

void pod_table_clear(struct pod_table *table)
{
	for (struct pod_entry *entry = TAILQ_FIRST(&table->by_age), *next; entry; entry = next) {
		next = TAILQ_NEXT(entry, age);
		free(entry);
	}
	*table = (struct pod_table)POD_TABLE_INIT(*table);
}
