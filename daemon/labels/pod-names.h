/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Learns the names of this node's pods from the kubelet's log directory, with no API server. A thread of its
 * own reads the directory, so a lookup never waits for a disk.
 */
#pragma once

#include "daemon/labels/pods.h"

#define POD_LOGS_DIRECTORY "/var/log/pods"

/* Call it once. The thread lasts as long as the process. The directory may appear later. Logs a failure. */
void pod_names_follow(const char *directory);

/* Returns false if the pod is not known. */
bool pod_names_get(const char *uid, struct pod *ret);
