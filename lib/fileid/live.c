/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/live.h"

#include <limits.h>

#include "lib/clock.h"
#include "lib/fileid/filesystem.h"
#include "lib/fileid/mount.h"
#include "lib/fileid/rule.h"

#define MAX_ANCESTORS 32

void live_process_done(struct live_process *process)
{
	proc_maps_done(&process->maps);
	*process = (struct live_process){};
}

/* The list is read again only for a record that is newer, so that a process costs one reading. */
static int find_mapping(struct live_process *process, const struct live_record *record,
                        struct proc_mapping *ret)
{
	const struct proc_mapping *found;

	if (process->pid != record->pid || process->read_ns < record->mapped_ns) {
		int64_t read_ns = now_ns(CLOCK_REALTIME);
		int r;

		live_process_done(process);
		r = proc_maps_read(record->pid, &process->maps);
		if (r < 0)
			return r;
		process->pid = record->pid;
		process->read_ns = MAX(read_ns, record->mapped_ns);
	}
	found = proc_maps_find(&process->maps, record->address);
	if (!found || found->file.inode == 0)
		return -ENOENT;
	*ret = *found;
	return 0;
}

/* A child inherits its mappings, so they may be as old as the last ancestor that called exec. */
static int64_t oldest_mapping_ns(struct proc_status status)
{
	for (int i = 0; status.only_forked; i++)
		if (i == MAX_ANCESTORS || status.parent == 0 || proc_read_status(status.parent, &status) < 0)
			return 0;
	return status.start_ns;
}

/* With random addresses, neither another process nor another exec would have drawn the same one. */
static enum reason judge(const struct live_process *process, const struct live_record *record,
                         const struct proc_mapping *mapping, const struct open_file *file, const char *root)
{
	struct evidence mapped = {.version.id = record->file};
	struct proc_status status;
	int r = proc_read_status(record->pid, &status);

	if (r < 0)
		return reason_from_errno(r);
	mapped.start_ns = MAX(record->mapped_ns - file_clock_lag(), 0);
	mapped.same_exec = status.randomized && (record->address > UINT32_MAX ||
	                                         (record->vdso_address && process->pid == record->pid &&
	                                          record->vdso_address == process->maps.vdso));
	mapped.same_process = mapped.same_exec || status.start_ns < record->mapped_ns;
	mapped.same_path = proc_mapping_has_path(record->pid, mapping, record->path);
	mapped.steady_path = path_was_steady(&file->state, root, record->path, mapped.start_ns);
	mapped.opened_ns = mapped.start_ns;
	if (record->synthesized && file->state.filesystem_magic == OVERLAYFS_SUPER_MAGIC)
		mapped.opened_ns = oldest_mapping_ns(status);

	return rule_judge(&mapped, &file->state,
	                  proc_executes(record->pid, file->fd) ? ROUTE_EXECUTABLE : ROUTE_MAPPING);
}

/*
 * Following a link in map_files takes a privilege. Without it there is the program itself, and the path below
 * the process's root. Either stands for the mapping if it has the inode that the mapping keeps alive.
 */
static enum reason open_without_privilege(const struct live_record *record,
                                          const struct proc_mapping *mapping, const char *root,
                                          struct open_file *ret)
{
	char path[2 * PATH_MAX];
	enum reason reason;

	reason = open_file_at(ret, proc_path(record->pid, "exe", path));
	if (!reason && file_id_same_inode(&ret->state.id, &mapping->file))
		return REASON_NONE;
	open_file_close(ret);

	snprintf(path, sizeof(path), "%s%s", root, record->path);
	reason = open_file_at(ret, path);
	return !reason && file_id_same_inode(&ret->state.id, &mapping->file) ? REASON_NONE
	                                                                     : REASON_NO_PERMISSION;
}

enum reason live_open(struct live_process *process, const struct live_record *record, struct open_file *ret)
{
	struct proc_mapping mapping = {.start = record->address, .end = record->address + record->length};
	_cleanup_close_ int path_fd = -ENOENT;
	enum reason reason;
	char root[PROC_PATH_SIZE];

	ret->fd = -1;
	if (record->pid == 0)
		return REASON_FILE_GONE;
	proc_path(record->pid, "root", root);

	if (record->length > 0)
		path_fd = proc_open_mapping(record->pid, mapping.start, mapping.end);
	if (path_fd < 0) {
		int r = find_mapping(process, record, &mapping);

		if (r < 0)
			return reason_from_errno(r);
		path_fd = proc_open_mapping(record->pid, mapping.start, mapping.end);
	}
	if (path_fd == -EPERM)
		reason = open_without_privilege(record, &mapping, root, ret);
	else
		reason = open_file_from(ret, path_fd);
	if (reason)
		return reason;

	reason = judge(process, record, &mapping, ret, root);
	return reason == REASON_REPLACED ? REASON_FILE_GONE : reason;
}

static enum reason open_by_path(const char *path, const struct file_id *id, int64_t since_ns,
                                enum route route, struct open_file *ret)
{
	struct evidence mapped = {.version.id = *id, .start_ns = since_ns};
	enum reason reason = open_file_at(ret, path);

	if (reason)
		return reason;
	if (route == ROUTE_VIEW)
		mapped.steady_path = path_was_steady(&ret->state, "", path, since_ns);
	else
		mapped.same_mount = mount_was_there(&ret->state, since_ns);
	return rule_judge(&mapped, &ret->state, route);
}

enum reason open_file_by_name(const char *path, const struct file_id *id, int64_t since_ns,
                              struct open_file *ret)
{
	return open_by_path(path, id, since_ns, ROUTE_NAME, ret);
}

enum reason open_file_in_view(const char *path, const struct file_id *id, int64_t since_ns,
                              struct open_file *ret)
{
	return open_by_path(path, id, since_ns, ROUTE_VIEW, ret);
}
