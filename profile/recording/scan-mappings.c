/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of a scan's mappings. */
#include <search.h>

#include "lib/array.h"
#include "profile/recording/scan.h"

struct moved_text {
	uint32_t pid;
	struct region region;
};

static enum mmap_kind recorded_kind(const struct mapping *mapping)
{
	return mapping->looked_like_file ? MMAP_FILE : mapping->kind;
}

/* Each process's synthesized records are looked up in that process, and a guest kernel goes by its pid. */
static uint32_t owner(const struct mapping *mapping)
{
	bool matters = mapping->guest ? recorded_kind(mapping) != MMAP_FILE : mapping->synthesized;

	return matters && !mapping->had_id && (mapping->guest || !mapping->plain) ? mapping->pid : 0;
}

static unsigned flavour(const struct mapping *mapping)
{
	return recorded_kind(mapping) << 5 | mapping->low_vdso << 4 | mapping->plain << 3 |
	       mapping->guest << 2 | mapping->had_id << 1 | mapping->synthesized;
}

static int compare_keys(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	int order = COMPARE(a->file.inode, b->file.inode) ?: COMPARE(flavour(a), flavour(b));

	order = order ?: memcmp(&a->file, &b->file, sizeof(a->file));
	order = order ?: COMPARE(owner(a), owner(b)) ?: COMPARE(a->variant, b->variant);
	if (order == 0 && a->had_id)
		order = build_id_compare(&a->id, &b->id);
	return order ?: strcmp(a->path, b->path);
}

/* The parts of a split mapping share their key, and each has a span of time to itself. */
static int compare_with_node(const void *left, const void *right)
{
	const struct mapping *key = left, *node = right;
	int order = compare_keys(key, node);

	if (order != 0)
		return order;
	if (key->from_time < node->from_time)
		return -1;
	return node->later && key->from_time >= node->later->from_time;
}

static int compare_paths(const void *left, const void *right)
{
	const struct mapping *a = *(struct mapping *const *)left, *b = *(struct mapping *const *)right;

	return strcmp(a->path, b->path) ?: compare_keys(a, b) ?: COMPARE(a->from_time, b->from_time);
}

static struct mapping make_key(const struct mmap *mmap)
{
	if (!mmap_kind_has_id(mmap->kind))
		return (struct mapping){
			.path = mmap->path,
			.kind = mmap->kind,
			.id = mmap->kind == MMAP_VDSO ? mmap->id : (struct build_id){},
			.had_id = mmap->kind == MMAP_VDSO && mmap->id.size > 0,
			.low_vdso = mmap->kind == MMAP_VDSO && mmap->start <= UINT32_MAX,
		};
	return (struct mapping){
		.path = mmap->path,
		.file = mmap->file,
		.synthesized = mmap->synthesized,
		.pid = mmap->pid,
		.id = mmap->id,
		.kind = mmap->kind,
		.plain = mmap->plain,
		.guest = mmap->guest,
		.had_id = mmap->id.size > 0,
	};
}

static struct mapping *find_key(const struct scan *scan, const struct mapping *mapping)
{
	struct mapping **node = tfind(mapping, &scan->tree, compare_with_node);

	return node ? *node : NULL;
}

static uint64_t variant_of(const struct mapping *mapping, const struct mmap *mmap)
{
	return mapping && mapping->sorter
	               ? mapping->sorter->variant_of(mapping, mmap, mapping->sorter->userdata)
	               : 0;
}

struct mapping *scan_find(struct scan *scan, const struct mmap *mmap)
{
	struct mapping **recent = &scan->recent[(mmap->file.inode + mmap->id.bytes[0]) % RECENT_MAPPINGS];
	struct mapping key;

	if (mmap->kind == MMAP_OTHER)
		return NULL;
	key = make_key(mmap);
	key.from_time = mmap->trailer.time;
	if (!*recent || compare_with_node(&key, *recent) != 0)
		*recent = find_key(scan, &key);
	if (!*recent || !(*recent)->sorter)
		return *recent;
	key.variant = variant_of(*recent, mmap);
	return find_key(scan, &key);
}

/* The copy is not in the tree yet. */
static struct mapping *append_copy(struct scan *scan, const struct mapping *model)
{
	size_t path_size = strlen(model->path) + 1;
	struct mapping *mapping;

	if (!ARRAY_RESERVE(scan->mappings, scan->mappings_room, scan->n_mappings + 1) ||
	    !ARRAY_RESERVE(scan->memory, scan->memory_room, scan->n_memory + 1))
		return NULL;
	mapping = malloc(sizeof(*mapping) + path_size);
	if (!mapping)
		return NULL;
	*mapping = *model;
	mapping->path = memcpy(mapping + 1, model->path, path_size);
	if (mmap_kind_has_id(mapping->kind))
		scan->mappings[scan->n_mappings++] = mapping;
	else
		scan->memory[scan->n_memory++] = mapping;
	return mapping;
}

struct mapping *scan_add(struct scan *scan, const struct mmap *mmap)
{
	struct mapping key = make_key(mmap), *mapping;

	key.variant = variant_of(find_key(scan, &key), mmap);
	mapping = append_copy(scan, &key);
	if (!mapping)
		return NULL;
	mapping->aliased = mmap->aliased;
	mapping->over_jit = strncmp(mapping->path, JIT_PATH_PREFIX, strlen(JIT_PATH_PREFIX)) == 0;
	return tsearch(mapping, &scan->tree, compare_with_node) ? mapping : NULL;
}

void scan_sort(struct scan *scan)
{
	if (scan->n_mappings > 0)
		qsort(scan->mappings, scan->n_mappings, sizeof(struct mapping *), compare_paths);
}

struct mapping *scan_split(struct scan *scan, struct mapping *mapping, uint64_t time)
{
	struct mapping *later = append_copy(scan, mapping);

	if (!later)
		return NULL;
	if (!later->had_id)
		mapping_set_id(later, ORIGIN_NONE, &(struct build_id){});
	later->blocked = false;
	later->from_time = time;
	mapping->later = later;
	return tsearch(later, &scan->tree, compare_with_node) ? later : NULL;
}

static void uncount(struct record_counts *counts, const struct mapping *mapping)
{
	if (mapping->plain) {
		counts->plain -= mapping->records;
		return;
	}
	counts->eligible -= mapping->records;
	if (mapping->synthesized) {
		counts->missing_synthesized -= mapping->records;
	} else {
		counts->eligible_from_kernel -= mapping->records;
		counts->missing_from_kernel -= mapping->records;
	}
}

int scan_set_aside(struct scan *scan, bool (*is_memory)(const struct mapping *mapping))
{
	size_t kept = 0;

	if (!ARRAY_RESERVE(scan->memory, scan->memory_room, scan->n_memory + scan->n_mappings))
		return -ENOMEM;
	for (size_t i = 0; i < scan->n_mappings; i++) {
		struct mapping *mapping = scan->mappings[i];

		if (!is_memory(mapping)) {
			scan->mappings[kept++] = mapping;
			continue;
		}
		mapping->looked_like_file = true;
		if (!mapping_is_loaded_image(mapping))
			uncount(&scan->counts, mapping);
		mapping->kind = MMAP_ANONYMOUS;
		scan->memory[scan->n_memory++] = mapping;
	}
	scan->n_mappings = kept;
	return 0;
}

static int compare_moved_text(const void *left, const void *right)
{
	const struct moved_text *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->region.time, b->region.time) ?: COMPARE(a->region.start, b->region.start);
}

int scan_add_moved_text(struct scan *scan, uint32_t pid, const struct region *region)
{
	if (!ARRAY_RESERVE(scan->moved_text, scan->moved_text_room, scan->n_moved_text + 1))
		return -ENOMEM;
	scan->moved_text[scan->n_moved_text++] = (struct moved_text){.pid = pid, .region = *region};
	return 0;
}

const struct region *scan_find_moved_text(const struct scan *scan, const struct mmap *mmap)
{
	const struct moved_text key = {.pid = mmap->pid,
	                               .region = {.start = mmap->start, .time = mmap->trailer.time}};
	const struct moved_text *found = NULL;

	if (scan->n_moved_text > 0 && mmap->kind == MMAP_ANONYMOUS)
		found = bsearch(&key, scan->moved_text, scan->n_moved_text, sizeof(key), compare_moved_text);
	return found ? &found->region : NULL;
}

static int compare_jits(const void *left, const void *right)
{
	const struct mapping *a = *(struct mapping *const *)left, *b = *(struct mapping *const *)right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->jit->began, b->jit->began);
}

int scan_adopt_jits(struct scan *scan, struct mapping **jits, size_t n_jits)
{
	scan->jits = jits;
	scan->n_jits = n_jits;
	if (scan->n_moved_text > 0)
		qsort(scan->moved_text, scan->n_moved_text, sizeof(*scan->moved_text), compare_moved_text);
	if (n_jits > 0)
		qsort(jits, n_jits, sizeof(struct mapping *), compare_jits);
	if (!ARRAY_RESERVE(scan->memory, scan->memory_room, scan->n_memory + n_jits)) {
		while (scan->n_jits > 0)
			free(jits[--scan->n_jits]);
		return -ENOMEM;
	}
	for (size_t i = 0; i < n_jits; i++) {
		scan->memory[scan->n_memory++] = jits[i];
		if (i > 0 && jits[i - 1]->pid == jits[i]->pid)
			jits[i - 1]->jit->superseded = jits[i]->jit->began;
	}
	return 0;
}

/* Takes a JIT that began at the key's time for an earlier one. */
static int compare_jit_with_key(const void *element, const void *key)
{
	return compare_jits(element, key) ?: -1;
}

struct mapping *scan_find_jit(const struct scan *scan, uint32_t pid, uint64_t time)
{
	const struct mapping *key = &(struct mapping){.pid = pid, .jit = &(struct jit){.began = time}};
	size_t n = array_count_below(scan->jits, scan->n_jits, sizeof(struct mapping *), &key,
	                             compare_jit_with_key);

	return n > 0 && scan->jits[n - 1]->pid == pid ? scan->jits[n - 1] : NULL;
}

static void keep(void *mapping)
{
}

void scan_done(struct scan *scan)
{
	tdestroy(scan->tree, keep);
	for (size_t i = 0; i < scan->n_mappings; i++)
		free(scan->mappings[i]);
	for (size_t i = 0; i < scan->n_memory; i++)
		free(scan->memory[i]);
	free(scan->mappings);
	free(scan->memory);
	free(scan->jits);
	free(scan->moved_text);
	free(scan->sampled_pids);
}
