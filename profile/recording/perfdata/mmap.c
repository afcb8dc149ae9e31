/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/mmap.h"

#include "profile/recording/perfdata/mmap-layout.h"

enum {
	KSYMBOL_START = 8,
	KSYMBOL_LENGTH = 16,
	KSYMBOL_FLAGS = 22,
	KSYMBOL_NAME = 24,
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * For an absolute path. "//anon" and "//toolong" are the kernel's; the rest is anonymous memory that it backs
 * with a file.
 */
static bool names_a_file(const char *path)
{
	/* The first letter settles it for nearly every record. */
	if (path[1] != 'd' && path[1] != 'a' && path[1] != 'S')
		return path[1] != '/';
	return !streq(path, "/dev/zero") && !streq(path, "/dev/zero (deleted)") &&
	       !streq(path, "/anon_hugepage") && !streq(path, "/anon_hugepage (deleted)") &&
	       !(starts_with(path, "/SYSV") && strspn(path + 5, "0123456789abcdef") == 8);
}

bool path_suggests_memory(const char *path, bool shared)
{
	return starts_with(path, "/memfd:") ||
	       (shared && (starts_with(path, "/dev/shm/") || streq(strrchr(path, ' ') ?: "", " (deleted)")));
}

bool perf_mistakes_path(const char *path)
{
	return starts_with(path, "/tmp/perf-") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/anon_hugepage") || starts_with(path, "/SYSV");
}

bool module_name(const char *path, char ret[static MODULE_NAME_SIZE])
{
	const char *name = path[0] == '/' ? strrchr(path, '/') + 1 : path + (path[0] == '[');
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
	const char *rest = name + length;

	if (name == path || length == 0 || length >= MODULE_NAME_SIZE)
		return false;
	if (path[0] == '[' ? !streq(rest, "]") : !streq(rest, ".ko") && !starts_with(rest, ".ko."))
		return false;
	for (size_t i = 0; i < length; i++)
		ret[i] = (char)(name[i] == '-' ? '_' : name[i]);
	ret[length] = '\0';
	return true;
}

static void undo_alias(struct mmap *mmap)
{
	const char *recorded = mmap->path;

	if (recorded[0] != '/' || (recorded[1] != '[' && recorded[1] != '.'))
		return;
	if (streq(recorded, LOW_VDSO_ALIAS))
		mmap->path = "[vdso]";
	else if (starts_with(recorded, GONE_ALIAS_PREFIX "/"))
		mmap->path += strlen(GONE_ALIAS_PREFIX);
	else if (starts_with(recorded, SAME_FILE_PREFIX) &&
	         perf_mistakes_path(recorded + strlen(SAME_FILE_PREFIX)))
		mmap->path += strlen(SAME_FILE_PREFIX);
	mmap->aliased = mmap->path != recorded;
}

static enum mmap_kind classify(enum byte_order order, const struct record *record, const struct mmap *mmap)
{
	char name[MODULE_NAME_SIZE];
	uint32_t prot;

	if (mmap->in_kernel) {
		if (starts_with(mmap->path, "[kernel.kallsyms") ||
		    starts_with(mmap->path, "[guest.kernel.kallsyms"))
			return MMAP_KERNEL;
		return module_name(mmap->path, name) ? MMAP_MODULE : MMAP_OTHER;
	}

	/* Some versions of perf leave `prot` 0 in what they synthesize. */
	prot = mmap->plain ? 0 : load32(order, record->bytes + MMAP2_PROT);
	if ((record->misc & PERF_RECORD_MISC_MMAP_DATA) || (prot && !(prot & RECORDED_PROT_EXEC)))
		return MMAP_OTHER;
	if (mmap->path[0] == '/')
		return names_a_file(mmap->path) ? MMAP_FILE : MMAP_ANONYMOUS;
	if (streq(mmap->path, "[vdso]"))
		return MMAP_VDSO;
	if (streq(mmap->path, "[heap]") || starts_with(mmap->path, "[stack") ||
	    starts_with(mmap->path, "[anon"))
		return MMAP_ANONYMOUS;
	return MMAP_OTHER;
}

/*
 * Some kernels leave the build ID bit set after writing the record for another recorder, so the bit alone
 * proves nothing. An ID is a size from 1 to 20, three zeros, and the ID filled up with zeros.
 */
static bool holds_id(const struct perfdata *perfdata, const struct record *record)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	const uint8_t *bytes = record->bytes;
	size_t size = bytes[MMAP2_ID_SIZE];

	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || size == 0 || size > BUILD_ID_MAX ||
	    memcmp(bytes + MMAP2_ID_SIZE + 1, zeros, 3) != 0 ||
	    memcmp(bytes + MMAP2_ID + size, zeros, BUILD_ID_MAX - size) != 0)
		return false;

	/* A file of generation 0 on loop, SCSI or RAID device 7, 8 or 9 passes that test too. */
	return perfdata->events.want_build_id || perfdata->order == ORDER_BIG || size < 7 || size > 9 ||
	       load32(perfdata->order, bytes + MMAP2_MINOR) > UINT8_MAX;
}

int mmap_parse(struct perfdata *perfdata, const struct part *part, const struct record *record,
               struct mmap *ret)
{
	unsigned cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool plain = record->type == PERF_RECORD_MMAP;
	size_t body = plain ? MMAP_PATH : MMAP2_PATH;
	enum byte_order order = perfdata->order;
	const uint8_t *bytes = record->bytes;
	struct trailer trailer;

	if (!events_read_trailer(&perfdata->events, order, record, body, &trailer) ||
	    !memchr(bytes + body, 0, MIN(record->size - body - trailer.size, MMAP_MAX_PATH_ROOM))) {
		perfdata_warn_malformed(perfdata, part, record);
		return -EBADMSG;
	}

	*ret = (struct mmap){
		.plain = plain,
		.shared = !plain && (load32(order, bytes + MMAP2_FLAGS) & RECORDED_MAP_SHARED),
		.writable = !plain && (load32(order, bytes + MMAP2_PROT) & RECORDED_PROT_WRITE),
		.in_kernel = cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL,
		.guest = cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER,
		.pid = load32(order, bytes + MMAP_PID),
		.start = load64(order, bytes + MMAP_START),
		.length = load64(order, bytes + MMAP_LENGTH),
		.offset = load64(order, bytes + MMAP_OFFSET),
		.path = (const char *)bytes + body,
		.trailer = trailer,
	};
	undo_alias(ret);
	ret->kind = classify(order, record, ret);

	if (!plain && holds_id(perfdata, record)) {
		ret->id = build_id_make(bytes + MMAP2_ID, bytes[MMAP2_ID_SIZE]);
	} else if (!plain) {
		ret->file = file_id_make(
			load32(order, bytes + MMAP2_MAJOR), load32(order, bytes + MMAP2_MINOR),
			load64(order, bytes + MMAP2_INODE), load64(order, bytes + MMAP2_GENERATION));
	}
	ret->synthesized = ret->in_kernel || (trailer.has_time ? trailer.time == 0
	                                                       : record->early && ret->file.generation == 0);
	return 0;
}

bool mmap_parse_ksymbol(struct perfdata *perfdata, const struct record *record, struct mmap *ret)
{
	enum byte_order order = perfdata->order;

	*ret = (struct mmap){.kind = MMAP_KSYMBOL, .in_kernel = true};
	if (!events_read_trailer(&perfdata->events, order, record, KSYMBOL_NAME, &ret->trailer) ||
	    !memchr(record->bytes + KSYMBOL_NAME, 0, MIN(record->size - KSYMBOL_NAME, MMAP_MAX_PATH_ROOM)))
		return false;
	ret->path = (const char *)record->bytes + KSYMBOL_NAME;
	ret->start = load64(order, record->bytes + KSYMBOL_START);
	ret->length = load32(order, record->bytes + KSYMBOL_LENGTH);
	if (load16(order, record->bytes + KSYMBOL_FLAGS) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		ret->kind = MMAP_OTHER;
	return true;
}
