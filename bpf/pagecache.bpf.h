/* SPDX-License-Identifier: GPL-2.0-only */
/* The pagecache source: looks at the file's first page as the parser did a moment ago. */
#pragma once

#include "bpf/kernel.bpf.h"

#define XA_MAX_DEPTH 11
#define XA_TAG_MASK 3
#define XA_TAG_VALUE 1
#define XA_TAG_INTERNAL 2
#define XA_LOWEST_NODE 4096

static __always_inline void *first_page_entry(struct file *file, bool direct_loads)
{
	struct address_space *mapping = READ(file, f_mapping);
	void *entry = READ(mapping, i_pages.xa_head);

	for (int depth = 0; depth < XA_MAX_DEPTH; depth++) {
		struct xa_node *node;

		if (((__u64)entry & XA_TAG_MASK) != XA_TAG_INTERNAL || (__u64)entry < XA_LOWEST_NODE)
			break;
		node = CAST(struct xa_node, entry - XA_TAG_INTERNAL);
		entry = READ(node, slots[0]);
	}
	return entry;
}

/* For a file on tmpfs, where a value in place of a page is always a swap entry. */
static __always_inline bool first_page_is_in_swap(struct file *file)
{
	/* A direct load would yield a pointer, and recent verifiers refuse a 32-bit test of its bits. */
	return (__u64)first_page_entry(file, false) & XA_TAG_VALUE;
}

static __always_inline bool first_page_is_absent(struct file *file, bool direct_loads)
{
	void *entry = first_page_entry(file, direct_loads);

	/* A tagged entry is the shadow of an evicted page, or a swap or DAX entry. */
	if (!entry || ((__u64)entry & XA_TAG_MASK))
		return true;
	return !(read_word(entry, direct_loads) >> bpf_core_enum_value(enum pageflags, PG_uptodate) & 1);
}
