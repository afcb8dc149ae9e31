/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parse source: keeps the parser's own result for the records that follow.
 *
 * A thread's verdict is one word: the address of the buffer that perf handed to the parser, plus the
 * result. So it follows the thread across CPUs, and two threads that share a slot cannot take each
 * other's verdict for their own.
 */
#pragma once

#include "bpf/maps.bpf.h"

#define BUILD_ID_SIZE_MAX 20

enum verdict {
	VERDICT_NONE,
	VERDICT_FAULT,
	VERDICT_NO_FAULT,
};

const volatile bool parse_source;

static __always_inline __u64 *verdict_word(void)
{
	__u32 tid = bpf_get_current_pid_tgid();
	/* Neighbouring threads get different cache lines. */
	__u32 index = (tid * 16 + tid / (VERDICT_SLOTS / 16)) % VERDICT_SLOTS;

	return bpf_map_lookup_elem(&verdicts, &index);
}

SEC("fentry/perf_event_mmap")
int on_mapping(void *context)
{
	__u64 *word = verdict_word();

	if (word)
		*word = VERDICT_NONE;
	return 0;
}

static __always_inline int keep_verdict(void *context)
{
	struct {
		__u64 vma, buffer, size, result;
	} call = {};
	__u64 *word;

	/* Read this way, the pointers are plain numbers that the verifier lets us compare. */
	bpf_probe_read_kernel(&call, sizeof(call), context);
	/* Only perf passes a size that lies right behind the buffer. Stack maps pass none. */
	if (call.size != call.buffer + BUILD_ID_SIZE_MAX)
		return 0;

	word = verdict_word();
	if (word)
		*word = call.buffer + ((int)call.result == -EFAULT ? VERDICT_FAULT : VERDICT_NO_FAULT);
	return 0;
}

/* The loader names the function: build_id_parse_nofault since 6.12, else build_id_parse. */
SEC("fexit")
int on_parsed(void *context)
{
	return keep_verdict(context);
}

SEC("fexit")
int on_parsed_spare(void *context)
{
	return keep_verdict(context);
}

static __always_inline enum verdict parser_verdict(__u64 mmap_event)
{
	__u64 *word = verdict_word(), verdict;

	if (!word)
		return VERDICT_NONE;
	verdict = *word - (mmap_event + bpf_core_field_offset(struct perf_mmap_event, build_id));
	return verdict <= VERDICT_NO_FAULT ? verdict : VERDICT_NONE;
}
