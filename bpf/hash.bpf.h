/* SPDX-License-Identifier: GPL-2.0-only */
/* A cheap hash over whole words. The multiplier must be odd. */
#pragma once

#include "bpf/kernel.bpf.h"

static __always_inline __u64 mix(__u64 hash, __u64 value, __u64 multiplier)
{
	return (hash + value) * multiplier;
}

/* `size` is a constant, and a multiple of 8. */
static __always_inline __u64 mix_words(__u64 hash, const void *words, unsigned int size, __u64 multiplier)
{
#pragma unroll
	for (unsigned int i = 0; i < size / sizeof(__u64); i++)
		hash = mix(hash, ((const __u64 *)words)[i], multiplier);
	return hash;
}
