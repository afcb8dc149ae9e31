/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/output.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>

#include "lib/log.h"

bool output_is_stdout(const char *path)
{
	struct stat status;

	return path && (streq(path, "-") || (stat(path, &status) == 0 && !S_ISCHR(status.st_mode) &&
	                                     status_is_of(&status, STDOUT_FILENO)));
}

int output_log_error(const struct output *output, int error)
{
	if (error == -ENOLINK)
		return log_error_errno(error,
		                       "Will not write %s: root follows no symbolic link of another user",
		                       output->name);
	return log_error_errno(error, "Cannot write %s: %m", output->name);
}

int output_find(struct output *output, const char *path)
{
	const struct stat *status = &output->location.status;
	int r;

	output->is_stream = streq(path, "-");
	output->name = output->is_stream ? "standard output" : path;
	if (output->is_stream)
		return 0;
	r = location_find(&output->location, path, true);
	if (r < 0)
		return output_log_error(output, r);
	output->is_stream = output->location.proc_link ||
	                    (status->st_mode != 0 && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode));
	return 0;
}

bool output_replaces(const struct output *output, int fd)
{
	return !output->is_stream && status_is_of(&output->location.status, fd);
}

int output_spare_inputs(const struct output *output, const char *const *inputs, size_t n_inputs)
{
	for (size_t i = 0; i < n_inputs; i++) {
		_cleanup_close_ int fd =
			streq(inputs[i], "-") ? dup(STDIN_FILENO) : open(inputs[i], O_PATH | O_CLOEXEC);

		if (fd >= 0 && output_replaces(output, fd))
			return log_error_errno(EEXIST,
			                       "%s is the recording itself. Give the output another name.",
			                       output->name);
	}
	return 0;
}

bool output_name_after(const char *input, const char *ending, char ret[static PATH_MAX])
{
	int length = (int)strlen(input);

	while (length > 1 && input[length - 1] == '/')
		length--;
	return !streq(input, "-") && snprintf(ret, PATH_MAX, "%.*s%s", length, input, ending) < PATH_MAX;
}

static int open_stream(const struct location *location)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (location->proc_link ? O_TRUNC : O_NOFOLLOW);
	int fd = location->directory < 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
	                                 : openat(location->directory, location->name, flags);

	if (fd < 0)
		return -errno;
	/* Whoever owns the directory may have put a hard link there since we looked. */
	if (location->directory >= 0 && !status_is_of(&location->status, fd)) {
		close(fd);
		return -ESTALE;
	}
	return fd;
}

int output_open(struct output *output)
{
	int r;

	assert(output->name && output->fd < 0);
	(void)signal(SIGXFSZ, SIG_IGN);
	if (output->is_stream) {
		r = output->fd = open_stream(&output->location);
	} else {
		r = staging_open_at(&output->staging, output->location.directory, output->location.name,
		                    false);
		output->fd = output->staging.fd;
	}
	return r < 0 ? output_log_error(output, r) : 0;
}

int output_commit(struct output *output)
{
	int r = output->is_stream ? 0 : staging_commit(&output->staging, true);

	return r < 0 ? output_log_error(output, r) : 0;
}

void output_done(struct output *output)
{
	if (output->is_stream)
		closep(&output->fd);
	staging_close(&output->staging);
	location_done(&output->location);
}
