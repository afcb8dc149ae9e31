/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/unpacker.h"

#include <zstd.h>

/* perf's highest level needs a window of 128 MiB. */
#define MAX_WINDOW_LOG 27
#define MAX_RATIO 16384
#define FREE_EXPANSION ((uint64_t)16 << 20)

void unpacker_done(struct unpacker *unpacker)
{
	ZSTD_freeDStream(unpacker->zstd);
	free(unpacker->unpacked.bytes);
	*unpacker = (struct unpacker){};
}

static bool may_begin_stream(const uint8_t *bytes, size_t size)
{
	uint8_t magic[4];

	store32(ORDER_LITTLE, magic, ZSTD_MAGICNUMBER);
	return memcmp(bytes, magic, MIN(size, sizeof(magic))) == 0;
}

int unpacker_feed(struct unpacker *unpacker, const uint8_t *bytes, size_t size, bool first_of_file)
{
	if (first_of_file && size >= 4 && may_begin_stream(bytes, size))
		unpacker_done(unpacker);
	if (!unpacker->zstd) {
		if (!may_begin_stream(bytes, size))
			return -ENODATA;
		unpacker->zstd = ZSTD_createDStream();
		unpacker->unpacked.bytes = malloc(RECORD_BUFFER_SIZE);
		if (!unpacker->zstd || !unpacker->unpacked.bytes) {
			unpacker_done(unpacker);
			return -ENOMEM;
		}
		ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	}
	unpacker->chunk = bytes;
	unpacker->chunk_size = size;
	unpacker->total_packed += size;
	return 0;
}

int unpacker_run(struct unpacker *unpacker, struct perfdata *perfdata, const struct part *part,
                 uint64_t offset)
{
	struct record_buffer *unpacked = &unpacker->unpacked;
	ZSTD_inBuffer in = {.src = unpacker->chunk, .size = unpacker->chunk_size};
	ZSTD_outBuffer out;

	record_buffer_move(unpacked, unpacked->bytes);
	out = (ZSTD_outBuffer){.dst = unpacked->bytes + unpacked->tail,
	                       .size = RECORD_BUFFER_SIZE - unpacked->tail};
	do {
		size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);

		if (ZSTD_isError(result))
			return perfdata_fail(perfdata, part, offset, "corrupt: cannot decompress: %s",
			                     ZSTD_getErrorName(result));
	} while (out.pos == 0 && in.pos < in.size);

	unpacker->chunk += in.pos;
	unpacker->chunk_size -= in.pos;
	unpacked->tail += out.pos;
	unpacker->total_yield += out.pos;
	if (unpacker->total_yield > FREE_EXPANSION + MAX_RATIO * unpacker->total_packed)
		return perfdata_fail(perfdata, part, offset,
		                     "the data expands more than the limit of %d times", MAX_RATIO);
	return out.pos > 0;
}
