/* SPDX-License-Identifier: GPL-2.0-only */
/* Hashes and compares whole words, which is cheap. A multiplier must be odd. */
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

static __always_inline bool words_differ(const void *a, const void *b, unsigned int size)
{
	__u64 difference = 0;

#pragma unroll
	for (unsigned int i = 0; i < size / sizeof(__u64); i++)
		difference |= ((const __u64 *)a)[i] ^ ((const __u64 *)b)[i];
	return difference != 0;
}
