/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/perfdata/open.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/array.h"
#include "lib/perfdata/feature.h"

#define MAX_ATTR_SIZE 4096

DEFINE_CLEANUP(DIR *, closedir)

static int read_attrs(struct perfdata *perfdata)
{
	_cleanup_free_ uint8_t *attrs = NULL;
	uint64_t entry = perfdata->attr_size;
	int r;

	if (entry < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry > MAX_ATTR_SIZE)
		return perfdata_fail(perfdata, perfdata->parts, HEADER_ATTR_SIZE,
		                     "corrupt: an event attribute cannot take %" PRIu64 " bytes", entry);
	if (perfdata->attrs.size % entry != 0)
		return perfdata_fail(perfdata, perfdata->parts, HEADER_ATTRS,
		                     "corrupt: the attribute section holds no whole number of attributes");
	r = perfdata_load(perfdata, perfdata->attrs, "the attribute section", &attrs);

	for (size_t at = 0; r >= 0 && at < perfdata->attrs.size; at += entry) {
		struct section section = load_section(perfdata->order, attrs + at + entry - SECTION_SIZE);
		_cleanup_free_ uint8_t *ids = NULL;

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

static int read_features(struct perfdata *perfdata)
{
	struct section slot = {perfdata->parts->end, SECTION_SIZE};
	uint64_t total = 0;

	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		_cleanup_free_ uint8_t *place = NULL, *bytes = NULL;
		struct section *section = &perfdata->features[id];
		int r;

		if (!feature_bit(perfdata, id))
			continue;
		r = perfdata_load(perfdata, slot, "an entry of the feature table", &place);
		if (r < 0)
			return r;
		*section = load_section(perfdata->order, place);
		r = perfdata_check_section(perfdata, *section, "a feature section");
		if (r < 0)
			return r;
		total += section->size;
		if (total > perfdata->parts->size)
			return perfdata_fail(perfdata, perfdata->parts, slot.offset,
			                     "corrupt: feature sections overlap");
		perfdata->has_feature[id] = true;
		slot.offset += SECTION_SIZE;

		if (!feature_is_needed(id))
			continue;
		r = perfdata_load(perfdata, *section, "a feature section", &bytes);
		if (r >= 0)
			r = feature_absorb(perfdata, id, section->offset, bytes, section->size);
		if (r < 0)
			return r;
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
	strcpy(perfdata->warning, "perf has not finished this recording");
	return 0;
}

static int read_header(struct perfdata *perfdata)
{
	const uint8_t *header = perfdata->header;
	struct part *part = perfdata->parts;
	int r;

	r = perfdata_read(perfdata, part, 0, perfdata->header, MIN(part->size, HEADER_END));
	if (r < 0)
		return r;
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
	part.size = part.end = (uint64_t)status.st_size;
	perfdata->parts[perfdata->n_parts++] = part;
	return 0;
}

static int add_member(struct perfdata *perfdata, int directory, const char *name)
{
	const char *cause = NULL;
	struct stat status;
	int r;

	if (perfdata->n_parts > PERFDATA_MAX_PARTS)
		cause = "too many data files";
	else if (fstatat(directory, name, &status, 0) == 0 && !S_ISREG(status.st_mode))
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
		strcpy(perfdata->warning, "this is only the head of a recording; name its directory instead");
	return r;
}
