/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel types that the programs read, and every difference between kernels. */
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "include/counters.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	__s64 counter;
} atomic64_t;

typedef struct {
	atomic64_t a;
} local_t;

typedef struct {
	__u32 val;
} kuid_t;

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct cred {
	kuid_t euid;
};

struct ns_common {
	unsigned int inum;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct pid_namespace {
	unsigned int level;
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1]; /* one for each level */
};

struct task_struct {
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	__u64 start_boottime;
	const struct cred *real_cred;
	char comm[COMM_SIZE];
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
};

struct gendisk {
	__u64 diskseq;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct super_block {
	struct block_device *s_bdev;
	__u32 s_dev;
	unsigned long s_flags;
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	kuid_t i_uid;
	unsigned int i_flags;
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec; /* these four since 6.11 */
	__s64 i_ctime_sec;
	__u32 i_mtime_nsec;
	__u32 i_ctime_nsec;
	__u32 i_generation;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode___renamed {
	struct timespec64 __i_ctime; /* since 6.6 */
	struct timespec64 __i_mtime; /* since 6.7 */
};

struct inode___oldest {
	struct timespec64 i_ctime;
	struct timespec64 i_mtime;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	void *slots[1];
};

struct address_space {
	struct xarray i_pages;
};

struct page {
	unsigned long flags; /* a struct around that word since 6.18, so read it by address */
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
	void *private_data;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	const struct vm_operations_struct *vm_ops;
	struct file *vm_file;
};

struct perf_buffer {
	int page_order; /* only where the ring is one piece from vmalloc() */
	int nr_pages;
	local_t head;
	local_t lost;
	void *data_pages[1];
};

struct hw_perf_event {
	struct task_struct *target;
};

struct perf_event {
	struct perf_event_attr attr;
	struct hw_perf_event hw;
	__u16 id_header_size;
	struct perf_event *parent;
	int cpu;
	struct task_struct *owner;
	struct perf_buffer *rb;
	struct pid_namespace *ns;
	__u64 id;
	atomic64_t lost_samples;    /* since 6.0 */
	atomic64_t build_id_faults; /* with the patch series */
	struct callback_head {
		void *next;
	} callback_head; /* rcu_head in the source, which is a macro */
};

struct perf_mmap_event {
	struct vm_area_struct *vma;
	const char *file_name;
	int file_size;
	int maj, min;
	__u64 ino;
	__u64 ino_generation;
	__u32 prot;
	__u32 flags;
	__u8 build_id[20];
	__u32 build_id_size;
	struct {
		__u32 pid;
		__u32 tid;
		__u64 start;
	} event_id;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task_vma {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct vm_area_struct *vma;
};

struct bpf_iter__task_file {
	struct task_struct *task;
	struct file *file;
};

#pragma clang attribute pop

enum pageflags {
	PG_uptodate,
};

#define EFAULT 14
#define EEXIST 17
#define PROT_EXEC 4
#define VM_EXEC 4
#define VM_MAYSHARE 0x80
#define S_IFMT 0170000
#define S_IFREG 0100000
#define MAP_SHARED 1
#define SB_KERNMOUNT (1 << 22)
#define S_PRIVATE (1 << 9)
#define I_CTIME_QUERIED (1U << 31) /* since 6.13 */
#define TASK_TOMBSTONE ((void *)-1L)

/*
 * Since 6.2 a bare address can be given a type, and then be read for a fraction of a helper call's cost.
 * CAST() and READ() do so where the constant `direct_loads` in their scope is true.
 */
static void *(*const rdonly_cast)(const void *address, __u32 type_id) = (void *)RDONLY_CAST_PLACEHOLDER;

#define CAST(type, address) \
	((type *)(direct_loads ? rdonly_cast(address, bpf_core_type_id_kernel(type)) : (address)))
#define READ(pointer, field) (direct_loads ? (pointer)->field : BPF_CORE_READ(pointer, field))

/* Any struct that begins with a word would do for the cast. */
static __always_inline unsigned long read_word(const void *address, bool direct_loads)
{
	unsigned long word = 0;

	if (direct_loads)
		return *(unsigned long *)rdonly_cast(address, bpf_core_type_id_kernel(struct page));
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/* `which` is ctime or mtime. */
#define INODE_TIME_NS(read, node, which) \
	({ \
		struct inode___renamed *renamed = (void *)(node); \
		struct inode___oldest *oldest = (void *)(node); \
		__s64 sec, nsec; \
		if (bpf_core_field_exists((node)->i_##which##_sec)) { \
			sec = read(node, i_##which##_sec); \
			nsec = read(node, i_##which##_nsec) & ~I_CTIME_QUERIED; \
			barrier_var(sec); /* or the branches share a load, at a computed address */ \
		} else if (bpf_core_field_exists(renamed->__i_##which)) { \
			sec = read(renamed, __i_##which.tv_sec); \
			nsec = read(renamed, __i_##which.tv_nsec); \
		} else { \
			sec = read(oldest, i_##which.tv_sec); \
			nsec = read(oldest, i_##which.tv_nsec); \
		} \
		sec * 1000000000 + nsec; \
	})

/* The attr's layout is ABI, so one load fetches all its flags. */
#define ATTR_PERIOD_WORD 2
#define ATTR_FLAGS_WORD 5
#define ATTR_CONFIG2_WORD 8
#define ATTR_FLAG(name) \
	({ \
		union { \
			struct perf_event_attr attr; \
			__u64 words[ATTR_FLAGS_WORD + 1]; \
		} only = {.attr.name = 1}; \
		only.words[ATTR_FLAGS_WORD]; \
	})

/* Whether the event gets records of executable mappings. */
#define ATTR_REPORTS_CODE (ATTR_FLAG(mmap) | ATTR_FLAG(mmap2))

static __always_inline __u64 attr_word(struct perf_event *event, int index)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (__u64 *)&event->attr + index);
	return word;
}
