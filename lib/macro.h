/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define _printf_(format_index, first) __attribute__((format(printf, format_index, first)))
#define _cleanup_(function) __attribute__((cleanup(function)))

/* Defines function##p, for use with _cleanup_(). */
#define DEFINE_CLEANUP(type, function) \
	static inline \
		__attribute__((unused)) void function##p(type *p) /* NOLINT(bugprone-macro-parentheses) */ \
	{ \
		if (*p) \
			function(*p); \
	}

/* These move ownership out of a variable that has a cleanup attribute. */
#define TAKE_VALUE(variable, empty) \
	({ \
		__typeof__(variable) taken_ = (variable); \
		(variable) = (empty); \
		taken_; \
	})
#define TAKE_PTR(pointer) TAKE_VALUE(pointer, NULL)
#define TAKE_FD(fd) TAKE_VALUE(fd, -1)

static inline void freep(void *p)
{
	free(*(void **)p);
}

static inline void closep(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

DEFINE_CLEANUP(FILE *, fclose)

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)
#define _cleanup_fclose_ _cleanup_(fclosep)

#define streq(a, b) (strcmp((a), (b)) == 0)
