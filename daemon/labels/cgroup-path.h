/* SPDX-License-Identifier: GPL-2.0-only */
/* What a cgroup's path says. Every function takes NULL for a path that is not known. */
#pragma once

#include <stdbool.h>

#include "include/counters.h"

#define CONTAINER_ID_LENGTH 64
#define POD_UID_SIZE sizeof("01234567-89ab-cdef-0123-456789abcdef")

/* NULL if the kernel has not filled the names in, or when out of memory. */
char *cgroup_path_from_names(const struct cgroup_names *names);

/* These give the innermost one, in `buffer`, or NULL. A machine is a container of LXC or systemd-nspawn. */
const char *cgroup_unit(const char *path, char buffer[CGROUP_NAME_SIZE]);
const char *cgroup_container(const char *path, char buffer[CONTAINER_ID_LENGTH + 1]);
const char *cgroup_machine(const char *path, char buffer[CGROUP_NAME_SIZE]);

/* Gives the outermost pod, which is the one that this host's kubelet runs, in `buffer`, or NULL. */
const char *cgroup_pod_uid(const char *path, char buffer[POD_UID_SIZE]);

/*
 * `wanted` is a path, which takes in all below it; one name on the path; a machine; a pod's UID; or the start
 * of a container ID.
 */
bool cgroup_matches(const char *path, const char *wanted);

/* Whether the lines of a /proc/PID/cgroup show a host that sorts its processes by cgroup v1 alone. */
bool cgroup_is_v1_only(const char *lines);
