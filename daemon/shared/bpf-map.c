/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/bpf-map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "lib/macro.h"

#define BATCH_BYTES (64U << 10)

int map_walk(int fd, size_t key_size, size_t value_size,
             int (*visit)(const void *key, const void *value, void *userdata), void *userdata)
{
	const uint32_t capacity = BATCH_BYTES / (key_size + value_size);
	_cleanup_free_ char *keys = calloc(capacity, key_size), *values = calloc(capacity, value_size);
	uint32_t bucket = 0;
	int end = 0;

	if (!keys || !values)
		return -ENOMEM;
	for (void *from = NULL; end == 0; from = &bucket) {
		uint32_t count = capacity;

		end = bpf_map_lookup_batch(fd, from, &bucket, keys, values, &count, NULL);
		if (end < 0 && end != -ENOENT)
			return end;
		for (size_t i = 0; i < count; i++) {
			int r = visit(keys + i * key_size, values + i * value_size, userdata);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

int map_sum_cpus(int fd, size_t value_size, void *ret, size_t count)
{
	const size_t words = value_size / sizeof(__u64);
	int cpus = libbpf_num_possible_cpus(), r;
	_cleanup_free_ __u64 *values = cpus > 0 ? calloc((size_t)cpus, value_size) : NULL;
	uint32_t zero = 0;

	if (!values)
		return cpus < 0 ? cpus : -ENOMEM;
	r = bpf_map_lookup_elem(fd, &zero, values);
	if (r < 0)
		return r;
	for (size_t cpu = 1; cpu < (size_t)cpus; cpu++)
		for (size_t i = 0; i < count; i++)
			values[i] += values[cpu * words + i];
	memcpy(ret, values, count * sizeof(__u64));
	return 0;
}
