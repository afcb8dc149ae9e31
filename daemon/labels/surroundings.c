/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/surroundings.h"

#include <sys/stat.h>

#include "daemon/labels/cgroup-path.h"
#include "lib/log.h"

/* PROC_PID_INIT_INO in the kernel. */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU

static bool find_only_cgroup_v1(void)
{
	_cleanup_fclose_ FILE *file = fopen("/proc/self/cgroup", "re");
	_cleanup_free_ char *lines = NULL;
	size_t size = 0;

	if (!file || getdelim(&lines, &size, '\0', file) < 0) {
		log_debug_errno(errno, "Cannot read /proc/self/cgroup: %m");
		return false;
	}
	return cgroup_is_v1_only(lines);
}

/* The answer is kept, since reading the file waits for the kernel's lock on all cgroups. */
bool surroundings_lack_cgroup_v2(void)
{
	static int answer = -1;

	if (answer < 0)
		answer = find_only_cgroup_v1();
	return answer;
}

static bool has_own_pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != HOST_PID_NAMESPACE;
}

void surroundings_log_limits(const char *state_directory)
{
	if (!getenv("NOTIFY_SOCKET"))
		log_info(
			"Without systemd, a restart sets the counts to zero and misses what is mapped meanwhile. "
			"%s%s.",
			state_directory ? "The ledger and the vault stay in "
					: "It loses the ledger too; keep that with --state-dir",
			state_directory ?: "");
	if (has_own_pid_namespace())
		log_warning(
			"The host's processes are hidden from this PID namespace, so the files that they map "
			"cannot be found. Set hostPID: true in the pod, or run the container with --pid=host.");
	if (surroundings_lack_cgroup_v2())
		log_warning(
			"This host uses only cgroup v1, so nothing is labelled with its unit, container or pod. "
			"Counts and repairs are not affected. For labels, boot with "
			"systemd.unified_cgroup_hierarchy=1.");
}
