/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/open.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <sys/stat.h>

#include "lib/array.h"
#include "profile/recording/perfdata/feature.h"

#define MAX_ATTR_SIZE 4096

DEFINE_CLEANUP(DIR *, closedir)

/* perf takes an entry's size from the attribute itself, and so misses a wrong one in the header. */
static int correct_attr_size(struct perfdata *perfdata, const uint8_t *attrs)
{
	uint64_t total = perfdata->attrs.size, own = 0;

	if (total >= PERF_ATTR_SIZE_VER0)
		own = SECTION_SIZE +
		      (uint64_t)load32(perfdata->order, attrs + offsetof(struct perf_event_attr, size));
	if (perfdata->attr_size > 0 && total % perfdata->attr_size != 0 && own > SECTION_SIZE &&
	    total % own == 0)
		perfdata->attr_size = own;
	if (perfdata->attr_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || perfdata->attr_size > MAX_ATTR_SIZE)
		return perfdata_fail(perfdata, perfdata->parts, HEADER_ATTR_SIZE,
		                     "corrupt: an event attribute cannot take %" PRIu64 " bytes",
		                     perfdata->attr_size);
	return 0;
}

static int read_attrs(struct perfdata *perfdata)
{
	_cleanup_free_ uint8_t *attrs = NULL;
	uint64_t entry;
	int r;

	r = perfdata_load(perfdata, perfdata->attrs, "the attribute section", &attrs);
	if (r < 0)
		return r;
	r = correct_attr_size(perfdata, attrs);
	entry = perfdata->attr_size;

	for (size_t at = 0; r >= 0 && at + entry <= perfdata->attrs.size; at += entry) {
		struct section section = load_section(perfdata->order, attrs + at + entry - SECTION_SIZE);
		_cleanup_free_ uint8_t *ids = NULL;

		if (section.size == 0)
			section.offset = 0;
		r = perfdata_load(perfdata, section, "a list of event IDs", &ids);
		if (r >= 0)
			r = perfdata_add_event(perfdata, perfdata->attrs.offset + at, attrs + at,
			                       entry - SECTION_SIZE, ids, section.size / 8);
	}
	return r;
}

static bool feature_bit(const struct perfdata *perfdata, unsigned id)
{
	return perfdata->header[feature_byte(perfdata, id)] >> id % 8 & 1;
}

/* `slot` is the feature's entry in the table, and `total` the size of the features before it. */
static int read_feature(struct perfdata *perfdata, unsigned id, struct section slot, uint64_t *total)
{
	struct section section = {.offset = UINT64_MAX};
	_cleanup_free_ uint8_t *bytes = NULL;
	uint8_t place[SECTION_SIZE];
	int r;

	if (perfdata_holds(perfdata, slot)) {
		r = perfdata_read(perfdata, perfdata->parts, slot.offset, place, sizeof(place));
		if (r < 0)
			return r;
		section = load_section(perfdata->order, place);
		if (section.size == 0)
			section.offset = 0;
	}

	/* Sections that overlap could make the output many times as large as the input. */
	if (!perfdata_holds(perfdata, section) || section.size > perfdata->parts->size - *total) {
		perfdata_warn(
			perfdata, perfdata->parts, slot.offset,
			"truncated or corrupt: feature %u is not whole; a repair leaves such features out",
			id);
		return 0;
	}
	*total += section.size;
	perfdata->features[id] = section;
	perfdata->has_feature[id] = true;

	if (!feature_is_needed(id))
		return 0;
	if (section.size > PERFDATA_MAX_SECTION) {
		feature_give_up(perfdata, id, section.offset);
		return 0;
	}
	r = perfdata_load(perfdata, section, "a feature section", &bytes);
	if (r < 0)
		return r;
	return feature_absorb(perfdata, id, section.offset, bytes, section.size);
}

static int read_features(struct perfdata *perfdata)
{
	struct section slot = {perfdata->parts->end, SECTION_SIZE};
	uint64_t total = 0;

	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		int r;

		if (!feature_bit(perfdata, id))
			continue;
		r = read_feature(perfdata, id, slot, &total);
		if (r < 0)
			return r;
		slot.offset += SECTION_SIZE;
	}
	return 0;
}

static int read_file_header(struct perfdata *perfdata)
{
	struct section data = load_section(perfdata->order, perfdata->header + HEADER_DATA);
	struct part *part = perfdata->parts;
	int r;

	perfdata->attr_size = load64(perfdata->order, perfdata->header + HEADER_ATTR_SIZE);
	perfdata->attrs = load_section(perfdata->order, perfdata->header + HEADER_ATTRS);
	perfdata->unfinished = data.size == 0;
	memset(perfdata->header + perfdata->header_size, 0, HEADER_END - perfdata->header_size);

	/* The bitmap is made of the writer's longs. perf always sets this bit, which tells their size. */
	perfdata->bitmap_word_size = 4;
	if (!feature_bit(perfdata, FEATURE_HOSTNAME))
		perfdata->bitmap_word_size = 8;

	r = perfdata_check_section(perfdata, data, "the data section");
	if (r < 0)
		return r;
	part->begin = data.offset;
	part->end = perfdata->unfinished ? part->size : data.offset + data.size;
	r = read_attrs(perfdata);
	if (r < 0)
		return r;
	if (data.offset < perfdata->header_size || perfdata->attrs.offset < perfdata->header_size ||
	    (perfdata->attrs.offset < part->end &&
	     perfdata->attrs.offset + perfdata->attrs.size > part->begin))
		return perfdata_fail(perfdata, part, HEADER_ATTRS,
		                     "corrupt: the header, the attributes and the data overlap");

	if (!perfdata->unfinished)
		return read_features(perfdata);
	perfdata_warn(perfdata, NULL, 0, "perf has not finished this recording");
	return 0;
}

bool magic_is_of_compression(const void *start)
{
	static const char *const magics[] = {"\x28\xb5\x2f\xfd", "\x1f\x8b", "\3757zXZ", "BZh"};

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if (memcmp(start, magics[i], strlen(magics[i])) == 0)
			return true;
	return false;
}

static int read_header(struct perfdata *perfdata)
{
	const uint8_t *header = perfdata->header;
	struct part *part = perfdata->parts;
	int r;

	r = perfdata_read(perfdata, part, 0, perfdata->header, MIN(part->size, HEADER_END));
	if (r < 0)
		return r;
	if (magic_is_of_compression(header))
		return perfdata_fail(perfdata, part, 0,
		                     "not a perf recording: it is compressed, so unpack it first");
	if (memcmp(header, OLD_MAGIC, 8) == 0)
		perfdata->order = header[HEADER_SIZE_FIELD] ? ORDER_LITTLE : ORDER_BIG;
	else if (load64(ORDER_BIG, header) == MAGIC)
		perfdata->order = ORDER_BIG;
	else if (load64(ORDER_LITTLE, header) != MAGIC)
		return perfdata_fail(perfdata, part, 0, "not a perf recording: %s",
		                     part->size ? "it lacks the magic number" : "it is empty");

	perfdata->header_size = load64(perfdata->order, header + HEADER_SIZE_FIELD);
	if (part->size < MIN(MAX(perfdata->header_size, PIPE_HEADER_SIZE), HEADER_END))
		return perfdata_fail(perfdata, part, part->size,
		                     "truncated: the file ends inside its header");
	if (perfdata->header_size == HEADER_END || perfdata->header_size == HEADER_FEATURES)
		return read_file_header(perfdata);
	if (perfdata->header_size != PIPE_HEADER_SIZE || perfdata->is_directory)
		return perfdata_fail(perfdata, part, HEADER_SIZE_FIELD,
		                     "corrupt: a header cannot take %" PRIu64 " bytes",
		                     perfdata->header_size);

	perfdata->is_pipe = true;
	part->begin = PIPE_HEADER_SIZE;
	return 0;
}

/* Takes `fd`, which may be a failed call's -1. */
static int add_part(struct perfdata *perfdata, int fd, const char *name)
{
	_cleanup_close_ int owned = fd;
	struct part part = {};
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (!ARRAY_RESERVE(perfdata->parts, perfdata->parts_room, perfdata->n_parts + 1))
		return -ENOMEM;
	if (name && !(part.name = strdup(name)))
		return -ENOMEM;
	part.fd = TAKE_FD(owned);
	part.inode = status.st_ino;
	part.size = part.end = (uint64_t)status.st_size;
	perfdata->parts[perfdata->n_parts++] = part;
	return 0;
}

static bool is_no_file(int directory, const char *name)
{
	struct stat status;

	return fstatat(directory, name, &status, 0) == 0 && !S_ISREG(status.st_mode);
}

static int add_member(struct perfdata *perfdata, int directory, const char *name)
{
	const char *cause = NULL;
	int r;

	if (perfdata->n_parts > PERFDATA_MAX_PARTS)
		cause = "too many data files";
	else if (is_no_file(directory, name))
		cause = "not a regular file";
	else if ((r = add_part(perfdata, openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK), name)) <
	         0)
		cause = strerror(-r);
	if (!cause)
		return 0;
	snprintf(perfdata->error, sizeof(perfdata->error), "cannot read '%s' in this directory: %s", name,
	         cause);
	return -EBADMSG;
}

static int compare_parts(const void *a, const void *b)
{
	return strverscmp(((const struct part *)a)->name, ((const struct part *)b)->name);
}

static int add_directory(struct perfdata *perfdata, int fd)
{
	_cleanup_(closedirp) DIR *directory = NULL;
	const struct dirent *entry;
	int r, listing;

	r = add_member(perfdata, fd, "data");
	if (r < 0)
		return r;
	listing = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (listing < 0)
		return -errno;
	directory = fdopendir(listing);
	if (!directory) {
		close(listing);
		return -ENOMEM;
	}
	while (errno = 0, (entry = readdir(directory))) {
		const char *number = entry->d_name + strlen("data.");

		if (strncmp(entry->d_name, "data.", strlen("data.")) != 0 ||
		    number[strspn(number, "0123456789")])
			continue;
		if (is_no_file(fd, entry->d_name)) {
			perfdata_warn(perfdata, NULL, 0, "%s is not a regular file, and is skipped",
			              entry->d_name);
			continue;
		}
		r = add_member(perfdata, fd, entry->d_name);
		if (r < 0)
			return r;
	}
	if (errno)
		return -errno;
	qsort(perfdata->parts, perfdata->n_parts, sizeof(*perfdata->parts), compare_parts);
	return 0;
}

int perfdata_open(struct perfdata *perfdata, int fd)
{
	struct stat status;
	int r;

	if (fstat(fd, &status) < 0)
		return -errno;
	perfdata->is_directory = S_ISDIR(status.st_mode);
	r = perfdata->is_directory ? add_directory(perfdata, fd)
	                           : add_part(perfdata, fcntl(fd, F_DUPFD_CLOEXEC, 3), NULL);
	if (r < 0)
		return r;
	r = read_header(perfdata);
	if (r >= 0 && perfdata->has_feature[FEATURE_DIR_FORMAT] && !perfdata->is_directory)
		perfdata_warn(perfdata, NULL, 0,
		              "this is only the head of a recording; name its directory instead");
	return r;
}
